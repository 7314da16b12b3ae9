"""From a token graph, gold or predicted, to the logical form that LF-EM compares."""

import itertools
import re
from collections.abc import Sequence

from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.metrics.lf.reading import Step
from qdmr_jax.metrics.lf.vocabulary import ignored_words
from qdmr_jax.metrics.lf_em import key_of_nodes
from qdmr_jax.tasks.qdmr.token_graph.alignment import HOW_MANY
from qdmr_jax.tasks.qdmr.token_graph.graph import DUPLICATE, MARKERS, SPAN, Tag, TokenGraph

_WORDLESS = ("aggregate", "superlative", "comparison", "union")


def logical_form(graph: TokenGraph, question: str) -> str | None:
    """None if a node's edges name several operators, or if its nodes have no logical form."""
    if not graph.edges:  # The whole question is then the best guess.
        return key_of_nodes({1: _step(question, [])}, question)
    node_of = _nodes(graph)
    own = {node: {i for i in node_of if node_of[i] == node} for node in sorted(node_of.values())}
    places = dict(own)
    edges: dict[int, list[tuple[int, Tag]]] = {node: [] for node in own}
    pivots = set()
    for source, target, tag in graph.edges:
        if tag == DUPLICATE:
            places[node_of[source]] = places[node_of[source]] | own[node_of[target]]
            pivots.add(node_of[target])
        elif tag != SPAN:
            edges[node_of[source]].append((node_of[target], Tag.read(tag)))
    if any(len({tag.operator for _, tag in listed}) > 1 for listed in edges.values()):
        return None
    pivots -= {target for listed in edges.values() for target, _ in listed}
    word_starts = {0, *itertools.accumulate(len(tokenize(word)) for word in question.split())}

    def text(chosen: set[int]) -> str:
        """Tokens that were cut from one word, as "12" and "pm" are, become that word again."""
        kept = [i for i in sorted(chosen) if graph.tokens[i] not in MARKERS]
        joined = {i for i in kept if i - 1 in kept and i < max(word_starts)} - word_starts
        return "".join(" " * (i not in joined) + graph.tokens[i] for i in kept)

    steps = {node: _step(text(places[node]), edges[node]) for node in own if node not in pivots}
    return key_of_nodes(steps, question) or None


def _nodes(graph: TokenGraph) -> dict[int, int]:
    """For each token that has an edge, a number that it shares with the rest of its span."""
    node_of = {token: token + 1 for edge in graph.edges for token in edge[:2]}
    for source, target, tag in graph.edges:
        if tag == SPAN:
            old, new = node_of[source], node_of[target]
            node_of = {token: new if node == old else node for token, node in node_of.items()}
    return node_of


def _step(text: str, edges: Sequence[tuple[int, Tag]]) -> Step:
    operator, _, properties = edges[0][1] if edges else Tag("select", "", ())
    words = text.lower().replace(",", " , ").split()
    has_sides = any(tag.argument in ("left", "right") for _, tag in edges)
    if operator in _WORDLESS or (operator == "arithmetic" and not has_sides):
        words = []
    elif operator == "arithmetic" and words[:2] in HOW_MANY:
        words = words[2:]
    ignored = ignored_words(operator, properties)
    kept = re.findall(r"\w+", " ".join(word for word in words if word not in ignored))
    return Step(operator, properties, tuple((n, tag.name) for n, tag in edges), frozenset(kept))
