"""Questions and their graphs, packed into rows for teacher forcing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import PADDING, Packed, fill_rows, pack_sequences, round_up
from qdmr_jax.models.transition.symbols import END, FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP

EVERY_EXAMPLE = -2  # as the owner of a vocabulary entry
_VOCABULARY_SLACK = 1.5

# The node softmax (Eq. 4) has columns for NEXT_STEP, END and #R, and then for tokens.
REFERENCE_NODE = 2
FIRST_TOKEN_NODE = 3


class EncodedExample(NamedTuple):
    question: Sequence[int]
    graph: Sequence[int]
    own_tokens: Sequence[int]


class Batch(NamedTuple):
    """Packed questions and their graphs, for teacher forcing. Each array is [rows, ...]."""

    question: Packed
    graph: Packed  # the graph encoder's input: [A1], then all symbols but the last
    step: Any  # the step that each input symbol is in, from 0
    target: Any  # the symbol that follows it
    target_node: Any  # that symbol's column in the node softmax
    weight: Any  # 1 over the graph's number of actions (Eq. 7); 0 for padding
    vocabulary: Any  # tokens of the node softmax; empty for the full vocabulary
    vocabulary_owner: Any


class Widths(NamedTuple):
    question: int
    graph: int
    vocabulary: int


def _target_nodes(row: Sequence[EncodedExample], shared_tokens: Sequence[int]) -> list[list[int]]:
    shared = {token: column for column, token in enumerate(shared_tokens)}
    nodes, start = [], len(shared)
    for example in row:
        columns = shared | {token: start + at for at, token in enumerate(example.own_tokens)}
        start += len(example.own_tokens)
        nodes.append([_node_of(symbol, columns) for symbol in example.graph])
    return nodes


def _node_of(symbol: int, columns: dict[int, int]) -> int:
    if symbol < FIRST_TOKEN:
        return min(symbol, REFERENCE_NODE)
    token = symbol - FIRST_TOKEN
    return FIRST_TOKEN_NODE + (columns[token] if columns else token)


def pack_batch(
    rows: Sequence[Sequence[EncodedExample]],
    widths: Widths,
    shared_tokens: Sequence[int],
    keys: Sequence[Sequence[int]] | None = None,
) -> Batch:
    targets = [[np.array(example.graph) for example in row] for row in rows]
    inputs = [[[NEXT_STEP, *example.graph[:-1]] for example in row] for row in rows]
    steps = [[np.cumsum(np.equal(ids, NEXT_STEP)) - 1 for ids in row] for row in inputs]
    weights = [
        [np.full(len(ids), 1 / sum(ids < FIRST_REFERENCE)) for ids in row] for row in targets
    ]
    nodes = [_target_nodes(row, shared_tokens) for row in rows]
    own = [[example.own_tokens for example in row] for row in rows]
    owners = [
        [[EVERY_EXAMPLE] * len(shared_tokens), *([at] * len(ids) for at, ids in enumerate(row))]
        for row in own
    ]
    questions = [[example.question for example in row] for row in rows]
    return Batch(
        question=pack_sequences(questions, widths.question, keys),
        graph=pack_sequences(inputs, widths.graph, keys),
        step=fill_rows(steps, widths.graph, 0, np.int32),
        target=fill_rows(targets, widths.graph, END, np.int32),
        target_node=fill_rows(nodes, widths.graph, END, np.int32),
        weight=fill_rows(weights, widths.graph, 0, np.float32),
        vocabulary=fill_rows(
            [[shared_tokens, *row] for row in own], widths.vocabulary, 0, np.int32
        ),
        vocabulary_owner=fill_rows(owners, widths.vocabulary, PADDING, np.int32),
    )


class TransitionBatches(PackedBatches):
    def __init__(
        self, examples: Sequence[EncodedExample], shared_tokens: Sequence[int], plan: Plan
    ) -> None:
        sizes = np.array([[len(part) for part in example] for example in examples])
        super().__init__(sizes[:, :2], plan)
        self._examples, self._shared_tokens, self._own_tokens = examples, shared_tokens, sizes[:, 2]
        self._usual_own_tokens = self._least_widths(self._own_tokens) * _VOCABULARY_SLACK

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Batch:
        own_tokens = max(self._usual_own_tokens, *(self._own_tokens[row].sum() for row in rows))
        question, graph = self._widths.tolist()
        widths = Widths(question, graph, round_up(len(self._shared_tokens) + own_tokens, 64))
        examples = [[self._examples[at] for at in row] for row in rows[own]]
        return pack_batch(examples, widths, self._shared_tokens, keys[own])
