"""What docs/hsp.md reports besides `qdmr-jax evaluate`'s scores.

python benchmarks/cwq.py nearest TRAIN.json QUESTIONS.json > predictions.jsonl
python benchmarks/cwq.py well_formed FILE ...
python benchmarks/cwq.py unknown TRAIN.json GOLD.json ...
python benchmarks/cwq.py parts GOLD.json PREDICTIONS ...
python benchmarks/cwq.py stages MODEL GOLD.json [SEARCH]
"""

import collections
import functools
import itertools
import json
import logging
import operator
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.uncertainty import bootstrap_intervals
from qdmr_jax.tasks.cwq.literals import literal_words
from qdmr_jax.tasks.cwq.representations import gold_representations, words
from qdmr_jax.tasks.cwq.sparql import normalise, predicates, restore

_NUMBER = re.compile(r"\d{3}")


def nearest(train: str, questions: str) -> None:
    """Gives each question the labels of the training question with the most similar TF-IDF."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    known, asked = (list(read_rows(path, ["question_text"])) for path in (train, questions))
    vectorise = TfidfVectorizer(tokenizer=words, token_pattern=None, sublinear_tf=True)
    index = vectorise.fit_transform(row.question_text for row in known)
    similarity = vectorise.transform(row.question_text for row in asked) @ index.T
    for row, best in zip(asked, similarity.toarray().argmax(axis=1), strict=True):
        labels = gold_representations(known[best])
        found = {"sparql": restore(labels["lf"]), "decomposition": labels["dr"]}
        print(json.dumps({"question_id": row.question_id, **found}))


def well_formed(*paths: str) -> None:
    """The share of each file's queries, normalised and restored, that rdflib accepts."""
    from rdflib.plugins.sparql import prepareQuery

    logging.getLogger("rdflib").setLevel(logging.ERROR)  # it warns of each date that has no day

    @functools.cache
    def is_accepted(normal: str) -> bool:
        try:
            prepareQuery(restore(normal))
        except Exception:  # rdflib raises the base class for some faults
            return False
        return True

    for path in paths:
        verdicts = [is_accepted(normalise(row.sparql or "")) for row in read_rows(path, ["sparql"])]
        print(f"{path}: {sum(verdicts)} of {len(verdicts)}")


def unknown(train: str, *paths: str) -> None:
    """How many of each file's queries need what the training queries do not have."""

    def read(path: str) -> list[tuple[str, str]]:
        rows = read_rows(path, ["question_text", "sparql"])
        return [((row.question_text or "").lower(), normalise(row.sparql or "")) for row in rows]

    queries = {query for _, query in read(train)}
    tokens = {token for query in queries for token in query.split()}
    for path in paths:
        counts: collections.Counter[str] = collections.Counter()
        for question, query in (rows := read(path)):
            new = set(query.split()) - tokens
            counts["a new predicate"] += bool(new & set(predicates(query)))
            counts["a new token of any kind"] += bool(new)
            counts["one that is no word of the question"] += bool(new - set(words(question)))
            counts["nor one of its dates"] += bool(new - set(literal_words(question)))
            counts["a new normal form"] += query not in queries
        print(f"{path}, {len(rows)} rows:")
        for what, count in counts.items():
            print(f"  {what}: {count} ({count / len(rows):.1%})")


def parts(gold_file: str, *paths: str) -> None:
    """How often the predicates are right, and the whole query where it has a number or a date."""

    def read(path: str) -> dict[Any, str]:
        return {row.question_id: normalise(row.sparql or "") for row in read_rows(path, ["sparql"])}

    golds = read(gold_file)
    has_number = np.array([bool(_NUMBER.search(gold)) for gold in golds.values()])
    print(f"{has_number.sum()} of {len(golds)} gold queries have a number of three digits or more")
    for path in paths:
        found = read(path)
        pairs = [(found[key], gold) for key, gold in golds.items()]
        is_right = np.array([query == gold for query, gold in pairs])
        alike = np.mean([predicates(query) == predicates(gold) for query, gold in pairs])
        print(
            f"{path}: predicates {alike:.1%}; query {is_right[has_number].mean():.1%} with such a "
            f"number, and {is_right[~has_number].mean():.1%} without"
        )


def stages(folder: str, gold_file: str, search: str = "paper") -> None:
    """How often each stage is exactly right, when some before it are given their gold text."""
    from qdmr_jax.models.hsp.family import HspModel
    from qdmr_jax.models.loading import load_model
    from qdmr_jax.search.settings import search_settings

    model = load_model(Path(folder))
    assert isinstance(model, HspModel)
    decoder, names = model.decoder("float32"), model.config.stages
    rows = [(row, gold_representations(row)) for row in read_rows(gold_file, ["sparql"])]
    labelled = [at for at, name in enumerate(names) if any(gold[name] for _, gold in rows)]
    rows = [(row, gold) for row, gold in rows if all(gold[names[at]] for at in labelled)]
    golds = [[gold[name].split() for name in names] for _, gold in rows]

    # By the stages that were given. Each run starts from the one that lacks its last.
    chains: dict[tuple[int, ...], list[Any]] = {}
    earlier = [at for at in labelled if at < len(names) - 1]
    for given in (some for n in range(3) for some in itertools.combinations(earlier, n)):
        if given:
            last = given[-1]
            requests = [
                chain._replace(sequences=(*chain.sequences[: last + 1], gold[last]))
                for chain, gold in zip(chains[given[:-1]], golds, strict=True)
            ]
        else:
            requests = [decoder.request(row.question_text or "") for row, _ in rows]
        chains[given] = [best for (best,) in decoder.complete(requests, search_settings(search))]
        is_right = np.array(
            [
                list(map(operator.eq, chain.sequences[1:], gold))
                for chain, gold in zip(chains[given], golds, strict=True)
            ],
            float,
        )
        print(f"given {', '.join(names[at] for at in given) or 'nothing'}, {len(rows)} rows:")
        intervals = bootstrap_intervals(is_right)
        for at in (at for at in labelled if at > max(given, default=-1)):
            (low, high), wrong = intervals[at], is_right[is_right[:, at] == 0]
            line = f"  {names[at]} {is_right[:, at].mean():.1%} ({low:.1%}-{high:.1%})"
            mended = f"; {names[-1]} is right in {wrong[:, -1].sum():.0f} of the other {len(wrong)}"
            print(line + mended * (at in earlier))


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or [""]
    if job not in ("nearest", "well_formed", "unknown", "parts", "stages"):
        sys.exit(__doc__)
    globals()[job](*arguments)
