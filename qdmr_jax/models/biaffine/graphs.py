"""From one question's scores to its edges: by a threshold, or by the integer program."""

import collections
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from qdmr_jax.tasks.qdmr.token_graph.graph import Edge, split_classes
from qdmr_jax.tasks.qdmr.token_graph.rules import best_edges, is_possible, obeys_rules

TAGS_KEPT = 5
_LEAST_LOGIT = -9.21  # P(edge) = 1e-4
_MOST_CANDIDATES = 1000  # Only a barely trained model has more.
_FIRST_REGRET = 4.0


class PairScores(NamedTuple):
    """For each ordered pair of tokens, with its likeliest classes first."""

    edge_logits: Float[np.ndarray, "sources targets"]
    log_probs: Float[np.ndarray, "sources targets kept"]
    classes: Int[np.ndarray, "sources targets kept"]


class Choice(NamedTuple):
    edges: tuple[Edge, ...]
    gain: float  # in log-probability, over a graph with no edges


def log_prob(scores: PairScores, choice: Choice) -> float:
    logits = scores.edge_logits[~np.eye(len(scores.edge_logits), dtype=bool)].astype(float)
    return min(0.0, choice.gain - float(np.logaddexp(0, logits).sum()))


def _pairs(scores: PairScores, least: float) -> list[tuple[int, int]]:
    return [(i, j) for i, j in np.argwhere(scores.edge_logits > least).tolist() if i != j]


def _gain(scores: PairScores, i: int, j: int, rank: int) -> float:
    return float(scores.edge_logits[i, j]) + float(scores.log_probs[i, j, rank])


def thresholded(scores: PairScores, names: Sequence[str]) -> Choice:
    """Each edge that is likelier than not, with its likeliest class."""
    pairs = _pairs(scores, 0)
    edges = split_classes((i, j, names[scores.classes[i, j, 0]]) for i, j in pairs)
    return Choice(edges, sum(_gain(scores, i, j, 0) for i, j in pairs))


def constrained(scores: PairScores, names: Sequence[str], tokens: Sequence[str]) -> Choice:
    """The thresholded graph, unless it breaks a rule and the program finds one that does not."""
    plain = thresholded(scores, names)
    if len(plain.edges) <= _MOST_CANDIDATES and obeys_rules(tokens, plain.edges):
        return plain
    gains = {}
    for i, j in _pairs(scores, _LEAST_LOGIT):
        for rank, index in enumerate(scores.classes[i, j].tolist()):
            if "&" not in names[index] and is_possible(tokens, edge := Edge(i, j, names[index])):
                gains[edge] = _gain(scores, i, j, rank)
    return best_choice(tokens, gains) or plain


def best_choice(tokens: Sequence[str], gains: Mapping[Edge, float]) -> Choice | None:
    """As `best_edges`, but quicker, since it leaves out the edges that cannot be in the answer.

    With no rules, each pair would take its best edge or none. An edge's regret is what it loses
    against that. No edge of the best graph has more regret than another graph has in all.
    """
    ideal: dict[tuple[int, int], float] = collections.defaultdict(float)
    for (i, j, _), gain in gains.items():
        ideal[i, j] = max(ideal[i, j], gain)
    regret = {edge: ideal[edge[:2]] - gain for edge, gain in gains.items()}
    ranked = sorted(gains, key=lambda edge: (regret[edge], -gains[edge]))[:_MOST_CANDIDATES]

    def within(limit: float) -> dict[Edge, float]:
        return {edge: gains[edge] for edge in ranked if regret[edge] <= limit}

    edges = best_edges(tokens, first := within(_FIRST_REGRET))
    lost = sum(ideal.values()) - sum(map(gains.__getitem__, edges)) if edges else np.inf
    if len(wider := within(lost)) > len(first):
        edges = best_edges(tokens, wider) or edges
    return Choice(edges, sum(map(gains.__getitem__, edges))) if edges else None
