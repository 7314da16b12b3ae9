"""Made-up rows in the form of ComplexWebQuestions. A language model wrote the templates."""

import json

OPENING = (
    "PREFIX ns: <http://rdf.freebase.com/ns/>\nSELECT DISTINCT ?x\nWHERE {{\nFILTER (?x != {})\n"
    "FILTER (!isLiteral(?x) OR lang(?x) = '' OR langMatches(lang(?x), 'en'))\n"
)


def composition(name):
    return {
        "ID": f"composition-{name}",
        "compositionality_type": "composition",
        "question": f"Who owns the farm where {name} grazes?",
        "machine_question": f"who owns the farm of {name}",
        "webqsp_question": "who owns hilltop?",
        "sparql": OPENING.format("?c") + "?c ns:farm.goats ns:m.01x . \n?c ns:farm.owner ?x .\n}\n",
    }


def conjunction(name):
    body = "ns:m.02y ns:farm.goats ?x .\n?x ns:goat.colour ns:m.03z . \n}"
    return {
        "ID": f"conjunction-{name}",
        "compositionality_type": "conjunction",
        "question": f"Which brown goats live at {name}?",
        "machine_question": f"which goats live at {name} and is brown",
        "webqsp_question": f"which goats live at {name}?",
        "sparql": OPENING.format("ns:m.02y") + body,
    }


def rows(names):
    return [make(name) for name in names for make in (composition, conjunction)]


def write_splits(folder):
    """Each name is too rare for the vocabulary, so it can only be copied."""
    names = [f"Ba{first}{second}" for first in "klmn" for second in "aeiou"]
    for split, chosen in {"train": names[:16], "dev": names[16:]}.items():
        (folder / f"ComplexWebQuestions_{split}.json").write_text(
            json.dumps(rows(chosen), indent=1)
        )
    return folder
