"""Exports a workdir with a reranker and a calibration, both fitted on its held-out rows.

    python tools/fit_reranker.py WORKDIR --output MODEL_DIR [--level high]

A copy of a model folder will do for the workdir, with `--data BREAK`. The figures that it prints
for the reranker are cross-validated. The candidates are kept in the workdir, so that fitting again
needs no search.
"""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from qdmr_jax import metrics
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.small_transition.family import SmallModel
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.reranker import FEATURES, Reranker, features
from qdmr_jax.tasks.qdmr.task import QdmrTask
from qdmr_jax.training.config_loading import flatten
from qdmr_jax.training.recipes import build_config
from qdmr_jax.training.workdir import stored_config

METRICS = ("exact_match", "normalized_exact_match", "logical_form_em")
FOLDS = 10
SHRINKAGE = 0.01  # towards ranking by log_prob alone
BY_LOG_PROB = np.eye(len(FEATURES))[0]


def search(model: TransitionModel, questions: list[str], margin: float) -> list[Any]:
    """Each question's finished graphs, with their log-probabilities."""
    decoder = dataclasses.replace(model, reranker=None).decoder_for("auto")
    settings = search_settings("fast").for_reranking(margin)
    found = dict(decoder.decode(list(map(decoder.request, questions)), settings))
    return [
        [(str(graph), graph.log_prob) for graph in (found[at], *found[at].alternatives)]
        for at in range(len(questions))
    ]


def judge(text: str, example: Example) -> list[float]:
    gold = str(example.graph)
    return [
        metrics.exact_match(text, gold),
        metrics.normalized_exact_match(text, gold),
        metrics.logical_form_em(text, gold, example.question),
    ]


def fit(values: np.ndarray, verdicts: np.ndarray, vacant: np.ndarray, weights: np.ndarray) -> Any:
    """Makes each metric's right candidates likeliest. Arrays are [rows, candidates, ...]."""
    spread = (values - values[:, :1])[~vacant].std(axis=0) + 0.3

    def loss(scaled: np.ndarray) -> float:
        logits = np.where(vacant, -np.inf, values @ (scaled / spread))
        right = np.einsum("rc,rcm->rm", np.exp(log_softmax(logits, axis=1)), verdicts)
        losses = -np.log(np.where(verdicts.any(axis=1), right, 1) + 1e-12).sum(axis=1)
        return np.average(losses, weights=weights) + SHRINKAGE * (scaled[1:] ** 2).sum()

    return minimize(loss, BY_LOG_PROB * spread).x / spread


def main() -> None:
    parser = argparse.ArgumentParser(description="Exports a workdir with a fitted reranker.")
    parser.add_argument("workdir", type=Path)
    parser.add_argument("--output", type=Path, metavar="MODEL_DIR")
    parser.add_argument("--margin", type=float, default=2.0)
    parser.add_argument("--level", choices=("low", "high"), help="for a model that writes both")
    parser.add_argument("--data", help="BREAK's folder, if it is not where the run had it")
    args = parser.parse_args()
    model = load_model(args.workdir)
    assert isinstance(model, TransitionModel)
    config = build_config(stored_config(args.workdir) or flatten(model.provenance["config"]))
    if config.eval.split != "holdout":
        parser.error("the run must have the variant holdout")
    config.eval.max_examples = None
    config.data.update(extra=None, model_labelled=0, constraints=0)  # none of these is held out
    config.data.dir = args.data or config.data.dir
    if args.level:
        if not isinstance(model, SmallModel):
            parser.error("only the small parser writes both levels")
        config.data.level = args.level
        provenance = model.provenance | {"level": args.level}
        model = dataclasses.replace(model.at_level(args.level), provenance=provenance)
    task = QdmrTask(config)

    kept = (
        args.workdir
        / f"candidates-{config.data.level}-{model.provenance['step']}-{args.margin}.json"
    )
    if not kept.exists():
        questions = [example.question for example in task.validation]
        kept.write_text(json.dumps(search(model, questions, args.margin)))
    candidates, weights = json.loads(kept.read_bytes()), task.weights
    shape = (len(candidates), max(map(len, candidates)))
    values, verdicts = np.zeros((*shape, len(FEATURES))), np.zeros((*shape, len(METRICS)))
    vacant = np.arange(shape[1]) >= np.array([len(found) for found in candidates])[:, None]
    for row, (found, example) in enumerate(zip(candidates, task.validation, strict=True)):
        texts, log_probs = zip(*found, strict=True)
        if log_probs[0] is not None:  # not refused
            graphs = list(map(Graph.from_text, texts))
            values[row, : len(found)] = features(example.question, graphs, log_probs)
            verdicts[row, : len(found)] = [judge(text, example) for text in texts]

    def choose(line: np.ndarray) -> np.ndarray:
        return np.where(vacant, -np.inf, values @ line).argmax(axis=1)

    rows, chosen = np.arange(shape[0]), np.zeros(shape[0], int)
    for fold in range(FOLDS):
        rest = rows % FOLDS != fold
        chosen[~rest] = choose(fit(values[rest], verdicts[rest], vacant[rest], weights[rest]))[
            ~rest
        ]
    picks = {
        "likeliest": verdicts[:, 0],
        "reranked": verdicts[rows, chosen],
        "any": verdicts.max(1),
    }
    for name, picked in picks.items():
        print(name, *(f"{m} {100 * s:.1f}" for m, s in zip(METRICS, weights @ picked, strict=True)))

    line = dict(
        zip(FEATURES, fit(values, verdicts, vacant, weights).round(4).tolist(), strict=True)
    )
    best = dict(zip(FEATURES, values[rows, chosen].T, strict=True))
    is_right, omits = picks["reranked"][:, -1], best["omitted_words"] > 0
    calibration = Calibration.fit(best["log_prob"], is_right, weights, omits)
    print(line, calibration, sep="\n")
    if args.output:
        scores = dict(zip(METRICS, (weights @ picks["reranked"]).tolist(), strict=True))
        provenance = model.provenance | {"validation": scores | calibration.to_scores()}
        fitted = dataclasses.replace(
            model, reranker=Reranker(line, args.margin), provenance=provenance
        )
        fitted.save(args.output, dtype="float16")


if __name__ == "__main__":
    main()
