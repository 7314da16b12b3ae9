"""Chooses among a search's finished graphs, by what can be seen only once a graph is whole."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from qdmr_jax.tasks.qdmr.faithfulness import omission_cost, omitted_words
from qdmr_jax.tasks.qdmr.graph import Graph, references

FEATURES = (
    "log_prob",
    "omission_cost",
    "omitted_words",
    "steps",
    "words",
    "unused_steps",
    "repeated_steps",
)


def features(question: str, graphs: Sequence[Graph], log_probs: Sequence[float]) -> np.ndarray:
    """[candidates, FEATURES]."""
    rows = []
    for graph, log_prob in zip(graphs, log_probs, strict=True):
        steps = graph.steps
        used = {number for step in steps for number in references(step)}
        rows.append(
            [
                log_prob,
                omission_cost(question, steps),
                len(omitted_words(question, steps)),
                len(steps),
                sum(len(step.split()) for step in steps),
                len(steps) - 1 - len(used),
                len(steps) - len(set(steps)),
            ]
        )
    return np.array(rows, float)


@dataclasses.dataclass(frozen=True)
class Reranker:
    """A weighted sum of FEATURES. tools/fit_reranker.py fits it on held-out rows."""

    weights: Mapping[str, float]
    margin: float  # in nats: the search offers it graphs that trail the best by this much at most

    def order(
        self, question: str, graphs: Sequence[Graph], log_probs: Sequence[float]
    ) -> list[int]:
        """The candidates' indices, best first."""
        weights = np.array([self.weights.get(name, 0.0) for name in FEATURES])
        return np.argsort(-features(question, graphs, log_probs) @ weights, kind="stable").tolist()
