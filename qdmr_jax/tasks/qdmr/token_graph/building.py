"""From a decomposition to its span graph, and from that to its token graph."""

import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qdmr_jax.errors import InputError
from qdmr_jax.metrics import steps
from qdmr_jax.metrics.lf.reading import read_step
from qdmr_jax.metrics.lf.vocabulary import ignored_words
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.tasks.qdmr.token_graph.alignment import aligned_tokens, step_words
from qdmr_jax.tasks.qdmr.token_graph.graph import (
    APPENDED,
    DUM,
    DUP,
    DUPLICATE,
    SPAN,
    STORED_WORDS,
    Edge,
    TokenGraph,
    graph_tokens,
)


class SpanGraph(NamedTuple):
    """A node for each step. Edges join steps, counted from 0."""

    nodes: list[set[int]]  # places among `graph_tokens`: scattered, shared or none
    edges: list[Edge]


def span_graph(question: str, decomposition: str) -> SpanGraph:
    if logical_form_key(decomposition, question) is None:
        raise InputError("its decomposition has no logical form")
    raw_steps = steps.raw_steps(decomposition)
    nodes = aligned_tokens(question, raw_steps)
    first = len(graph_tokens(question)) - len(APPENDED)
    edges = []
    for number, raw_step in enumerate(raw_steps):
        if not nodes[number]:
            stored = set(step_words(raw_step)).intersection(STORED_WORDS)
            nodes[number] = {first + APPENDED.index(word) for word in stored}
        step = read_step(raw_step)
        properties = f"[{','.join(step.properties)}]" if step.properties else ""
        edges += [Edge(number, target - 1, name + properties) for target, name in step.edges]
    return SpanGraph(nodes, edges)


@functools.lru_cache(maxsize=1 << 16)  # A run reads each twice: for its tags, then to learn it.
def token_graph(question: str, decomposition: str) -> TokenGraph:
    """`decomposition` is BREAK's text. Raises InputError if it has no token graph."""
    tokens, spans = graph_tokens(question), span_graph(question, decomposition)
    try:
        return _chained(tokens, spans)
    except InputError:  # Most often, several steps share an "if".
        return _chained(tokens, _without_shared_ignored(tokens, spans, decomposition))


def _without_shared_ignored(tokens: Sequence[str], spans: SpanGraph, text: str) -> SpanGraph:
    """Each step gives up the shared tokens that its logical form would drop."""
    uses = collections.Counter(token for node in spans.nodes for token in node)
    nodes = []
    for node, step in zip(spans.nodes, map(read_step, steps.raw_steps(text)), strict=True):
        ignored = ignored_words(step.operator, step.properties)
        nodes.append({i for i in node if uses[i] == 1 or tokens[i].lower() not in ignored})
    return SpanGraph(nodes, spans.edges)


def _chained(tokens: tuple[str, ...], spans: SpanGraph) -> TokenGraph:
    free_dups, free_dums = _free(tokens, DUP), _free(tokens, DUM)
    groups = collections.defaultdict(list)
    for token in sorted(set().union(*spans.nodes)):
        groups[tuple(k for k, node in enumerate(spans.nodes) if token in node)].append(token)
    chains = [groups.pop((k,), []) for k in range(len(spans.nodes))]
    edges = []
    for sharers, pivot in groups.items():
        for k in sharers:
            chains[k].append(next(free_dups))
            edges.append(Edge(chains[k][-1], pivot[-1], DUPLICATE))
    chains = [chain or [next(free_dums)] for chain in chains]
    for k, chain in enumerate(chains):
        if len(chain) == 1 and not any(k in edge[:2] for edge in spans.edges):
            chain.append(next(free_dums))  # With no edge, the step would be lost.
    for chain in (*chains, *groups.values()):
        edges += [Edge(*pair, SPAN) for pair in itertools.pairwise(chain)]
    edges += [Edge(chains[k][-1], chains[target][-1], tag) for k, target, tag in spans.edges]
    return TokenGraph(tokens, tuple(sorted(edges)))


def _free(tokens: Sequence[str], marker: str) -> Iterator[int]:
    yield from (place for place, token in enumerate(tokens) if token == marker)
    raise InputError(f"its token graph needs more than {tokens.count(marker)} {marker} tokens")
