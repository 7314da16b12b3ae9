"""GED: the edit distance between two step graphs, over the larger one's size."""

import functools
import re
from typing import NamedTuple

import numpy as np

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.metrics.english.tokens import masked
from qdmr_jax.metrics.self_references import best_match_with_loops

_NEVER_A_NAME = frozenset(
    ["CC", "CD", "DT", "EX", "IN", "JJR", "JJS", "MD", "PDT", "PRP", "PRP$", "RBS", "RP", "TO"]
) | {"WDT", "WP", "WP$", "WRB"}


class Distance(NamedTuple):
    """A distance that is not exact is an upper bound."""

    value: float
    is_exact: bool


def ged(prediction: steps.TextOrParse, gold: steps.TextOrParse) -> float:
    """0 for equal graphs; it can exceed 1. An upper bound if the search runs out of work."""
    return distance(steps.text_of(prediction), steps.text_of(gold)).value


def distance(prediction: str, gold: str) -> Distance:
    """GED, and whether the search proved it."""
    graphs = [steps.node_labels(steps.raw_steps(text)) for text in (prediction, gold)]
    sizes = [sum(1 + len(steps.targets(label)) for label in graph.values()) for graph in graphs]
    if graphs[0] == graphs[1]:
        return Distance(0.0, True)
    too_many_nodes = max(map(len, graphs)) > steps.MAX_STEPS
    if too_many_nodes or steps.is_oversized(prediction) or steps.is_oversized(gold):
        return Distance(sum(sizes) / max(sizes), False)
    found, wanted = ([_lemmas(label) for label in graph.values()] for graph in graphs)
    # Mapping two nodes saves a deletion and an insertion, and costs their labels' difference.
    savings = np.array([[1 + _similarity(a, b) for b in wanted] for a in found])
    saved, is_exact = best_match_with_loops(savings, *map(_adjacency, graphs))
    return Distance(max(0.0, sum(sizes) - saved) / max(sizes), is_exact)


def _adjacency(graph: dict[int, str]) -> np.ndarray:
    index = {number: at for at, number in enumerate(graph)}
    matrix = np.zeros((len(graph), len(graph)))
    for number, label in graph.items():
        for target in steps.targets(label):
            matrix[index[number], index[target]] = 1
    return matrix


@functools.lru_cache(maxsize=1 << 16)
def _lemmas(label: str) -> tuple[str, ...]:
    """The label's lemmas. Names keep their case, and spare spaces are tokens."""
    pieces = [
        [piece] if piece.isspace() else tokenize(piece)
        for piece in re.split(r"(^ +|(?<= ) +)", label)
    ]
    tokens = [token for piece in pieces for token in piece]
    words = iter(tagger.shipped()(masked([t.lower() for t in tokens if not t.isspace()])))
    lemmas = []
    for token in tokens:
        if token.isspace():
            lemmas.append(token)
            continue
        word = next(words)
        is_name = token[0].isupper() and word.tag not in _NEVER_A_NAME and word.lemma != "be"
        lemmas.append(token if is_name or token.startswith("@@") else word.lemma)
    return tuple(lemmas)


@functools.lru_cache(maxsize=1 << 16)
def _similarity(found: tuple[str, ...], wanted: tuple[str, ...]) -> float:
    """The share of tokens that match on the Levenshtein alignment that the reference picks."""
    if found == wanted:
        return 1.0
    above = [(cost, 0) for cost in range(len(wanted) + 1)]
    for row, token in enumerate(found, start=1):
        cost, matches = row, 0
        cells = [(cost, matches)]
        for other, diagonal, upper in zip(wanted, above, above[1:], strict=False):
            # Ties go to the diagonal, then to the left, then upwards.
            cost += 1
            if diagonal[0] + (token != other) <= cost:
                cost, matches = diagonal[0] + (token != other), diagonal[1] + (token == other)
            if upper[0] + 1 < cost:
                cost, matches = upper[0] + 1, upper[1]
            cells.append((cost, matches))
        above = cells
    return 2 * above[-1][1] / (len(found) + len(wanted))
