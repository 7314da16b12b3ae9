"""How often an entity slot gets the right words, given the gold query.

    python benchmarks/slot_words.py ComplexWebQuestions_train.json

CWQ does not list its entities' names, so the verdicts are inferred. A template adds one entity to a
seed question in lower case, and its name is the capitalised stretch of `machine_question`. Words
for the seed's topic count as right if most of them are in the seed question.
"""

import argparse
import collections
import json
import re
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from qdmr_jax.tasks.cwq.representations import DR, LF, gold_representations, split_parts
from qdmr_jax.tasks.cwq.slots import Slot, find_slots
from qdmr_jax.tasks.cwq.sparql import restore


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def mostly_in(found: str, text: str) -> bool:
    return 2 * sum(word in words(text) for word in words(found)) > len(words(found))


def verdicts(row: dict[str, Any], slots: tuple[Slot, ...]) -> list[tuple[str, str]]:
    """The role and the verdict of each slot that can be judged."""
    machine = row["machine_question"].split()
    capitals = [at for at, word in enumerate(machine) if word != word.lower()]
    name = " ".join(machine[capitals[0] : capitals[-1] + 1]) if capitals else ""
    judged = []
    is_composition = row["compositionality_type"] == "composition"
    ends_in_entity = re.search(r"ns:m\.\w+ \.\s*}\s*$", row["sparql"])
    if name and slots and (is_composition or (ends_in_entity and len(slots) > 1)):
        found = slots[0 if is_composition else -1].words
        verdict = "exact" if words(found or "") == words(name) else "wrong"
        if found and verdict == "wrong" and (mostly_in(found, name) or mostly_in(name, found)):
            verdict = "overlaps"
        judged.append(("added entity", verdict if found else "none"))
    if slots and not is_composition:
        found = slots[0].words
        verdict = "overlaps" if mostly_in(found or "", row["webqsp_question"]) else "wrong"
        judged.append(("seed's topic", verdict if found else "none"))
    return judged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    rows = json.loads(parser.parse_args().file.read_bytes())
    golds = [gold_representations(SimpleNamespace(**row)) for row in rows]
    for label in ("no sub-questions", "gold sub-questions"):
        counts: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        for row, gold in zip(rows, golds, strict=True):
            parts = split_parts(gold[DR]) if label.startswith("gold") else ()
            slots = find_slots(restore(gold[LF]), row["question"], parts)
            counts["all slots"].update("words" if slot.words else "none" for slot in slots)
            for role, verdict in verdicts(row, slots):
                counts[role][verdict] += 1
        for role, count in sorted(counts.items()):
            shares = (f"{key} {n / count.total():.1%}" for key, n in sorted(count.items()))
            print(f"{label}, {role} ({count.total()}): {', '.join(shares)}")


if __name__ == "__main__":
    main()
