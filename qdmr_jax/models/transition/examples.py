"""Questions and their graphs, packed into rows for teacher forcing."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import PADDING, Layout, Packed, pack_sequences, round_up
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


def target_nodes(
    rows: Sequence[Sequence[EncodedExample]], shared_tokens: Sequence[int]
) -> Iterator[int]:
    def columns(tokens: Sequence[int], start: int) -> dict[int, int]:
        return {FIRST_TOKEN + token: column for column, token in enumerate(tokens, start)}

    shared = columns(shared_tokens, FIRST_TOKEN_NODE)
    for row in rows:
        start = FIRST_TOKEN_NODE + len(shared)
        for example in row:
            own = columns(example.own_tokens, start)
            start += len(own)
            for symbol in example.graph:
                if symbol < FIRST_TOKEN:
                    yield min(symbol, REFERENCE_NODE)
                elif own or shared:
                    yield own.get(symbol) or shared[symbol]
                else:  # the full vocabulary
                    yield FIRST_TOKEN_NODE + symbol - FIRST_TOKEN


def pack_batch(
    rows: Sequence[Sequence[EncodedExample]],
    widths: Widths,
    shared_tokens: Sequence[int],
    keys: Sequence[Sequence[int]] | None = None,
) -> Batch:
    graphs = Layout([[example.graph for example in row] for row in rows], widths.graph)
    inputs = np.roll(graphs.ids, 1)
    inputs[graphs.first] = NEXT_STEP
    steps_begun = np.cumsum(inputs == NEXT_STEP)
    actions = np.bincount(graphs.sequence, graphs.ids < FIRST_REFERENCE)
    tokens = [[shared_tokens, *(example.own_tokens for example in row)] for row in rows]
    vocabularies = Layout(tokens, widths.vocabulary)
    owners = np.where(vocabularies.owner == 0, EVERY_EXAMPLE, vocabularies.owner - 1)
    questions = [[example.question for example in row] for row in rows]
    return Batch(
        question=pack_sequences(questions, widths.question, keys),
        graph=graphs.pack(keys)._replace(ids=graphs.fill(inputs, 0)),
        step=graphs.fill(steps_begun - steps_begun[graphs.first], 0),
        target=graphs.fill(graphs.ids, END),
        target_node=graphs.fill(list(target_nodes(rows, shared_tokens)), END),
        weight=graphs.fill(1 / actions[graphs.sequence], 0, np.float32),
        vocabulary=vocabularies.fill(vocabularies.ids, 0),
        vocabulary_owner=vocabularies.fill(owners, PADDING),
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
