"""What docs/hsp.md reports besides `qdmr-jax evaluate`'s scores.

python benchmarks/cwq.py nearest TRAIN.json QUESTIONS.json > predictions.jsonl
python benchmarks/cwq.py well_formed FILE ...
python benchmarks/cwq.py stages MODEL GOLD.json
"""

import functools
import itertools
import json
import logging
import sys
from pathlib import Path

import numpy as np

from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.uncertainty import bootstrap_intervals
from qdmr_jax.tasks.cwq.representations import gold_representations, words
from qdmr_jax.tasks.cwq.sparql import normalise, restore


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


def stages(folder: str, gold_file: str) -> None:
    """How often each stage is exactly right, when the first few are given their gold text."""
    from qdmr_jax.models.hsp.decoding import Chain
    from qdmr_jax.models.hsp.family import HspModel
    from qdmr_jax.models.loading import load_model
    from qdmr_jax.search.settings import search_settings

    model = load_model(Path(folder))
    assert isinstance(model, HspModel)
    decoder = model.decoder("float32")
    rows = [(row, gold_representations(row)) for row in read_rows(gold_file, ["sparql"])]
    labelled = {name for _, labels in rows for name in labels if labels[name]}
    names = list(itertools.takewhile(labelled.__contains__, model.config.stages))
    golds = [
        [words(row.question_text or ""), *(labels[name].split() for name in names)]
        for row, labels in rows
        if all(labels[name] for name in names)
    ]
    for given in range(len(names)):
        is_right = np.zeros((len(golds), len(names)))
        requests = [Chain("", tuple(gold[: given + 1])) for gold in golds]
        for at, (best,) in enumerate(decoder.complete(requests, search_settings("paper"))):
            pairs = zip(best.sequences[1:], golds[at][1:], strict=False)
            is_right[at] = [found == gold for found, gold in pairs]
        figures = zip(names, is_right.mean(axis=0), bootstrap_intervals(is_right), strict=True)
        shares = [
            f"{name} {mean:.1%} ({low:.1%}-{high:.1%})" for name, mean, (low, high) in figures
        ]
        print(f"given {', '.join(names[:given]) or 'nothing'}:", *shares[given:])


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or [""]
    if job not in ("nearest", "well_formed", "stages"):
        sys.exit(__doc__)
    globals()[job](*arguments)
