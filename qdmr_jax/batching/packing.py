"""Lays examples end to end in rows of a fixed width, so that little of a batch is padding."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qdmr_jax.models.transition.symbols import END, FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP

PADDING = -1  # as the owner of a token
EVERY_EXAMPLE = -2  # as the owner of a vocabulary entry

# The node softmax (Eq. 4) has columns for NEXT_STEP, END and #R, and then for tokens.
REFERENCE_NODE = 2
FIRST_TOKEN_NODE = 3


class EncodedExample(NamedTuple):
    question: Sequence[int]
    graph: Sequence[int]
    own_tokens: Sequence[int]


class Packed(NamedTuple):
    """Sequences end to end. Each field is [rows, width]."""

    ids: Any
    owner: Any  # which of the row's sequences the token is part of
    position: Any  # in that sequence
    dropout_key: Any  # the owner's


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


def round_up(size: float, multiple: int) -> int:
    return int(-(-size // multiple) * multiple)


def fill_rows(rows: Sequence[Sequence[Any]], width: int, padding: int, dtype: Any) -> np.ndarray:
    """Joins each row's sequences and pads it."""
    filled = np.full((len(rows), width), padding, dtype)
    for index, sequences in enumerate(rows):
        values = np.concatenate([[], *sequences])
        filled[index, : len(values)] = values
    return filled


def pack_sequences(
    rows: Sequence[Sequence[Sequence[int]]], width: int, keys: Sequence[Sequence[int]] | None = None
) -> Packed:
    owners = [[np.full(len(ids), owner) for owner, ids in enumerate(row)] for row in rows]
    key_rows = [
        [np.repeat(row_keys, [len(ids) for ids in row])]
        for row, row_keys in zip(rows, keys or [[0] * len(row) for row in rows], strict=True)
    ]
    return Packed(
        ids=fill_rows(rows, width, 0, np.int32),
        owner=fill_rows(owners, width, PADDING, np.int32),
        position=fill_rows([[range(len(ids)) for ids in row] for row in rows], width, 0, np.int32),
        dropout_key=fill_rows(key_rows, width, 0, np.uint32),
    )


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


def assign_rows(sizes: np.ndarray, widths: ArrayLike, rows: int) -> np.ndarray | None:
    """A row for each item such that no row overflows in any dimension, or None if none is found.

    Places the largest items first, then swaps pairs for as long as that evens out the rows.
    """
    share = sizes / np.asarray(widths)
    row_of = np.zeros(len(share), int)
    load = np.zeros((rows, share.shape[1]))
    for item in np.argsort(-share.max(axis=1), kind="stable"):
        row_of[item] = (load + share[item]).max(axis=1).argmin()
        load[row_of[item]] += share[item]
    while load.max() > 1 + 1e-9:
        moved = share[None] - share[:, None]
        gap = load[row_of][:, None] - load[row_of][None]
        change_in_squares = (moved * (gap + moved)).sum(axis=-1)
        first, second = np.unravel_index(change_in_squares.argmin(), change_in_squares.shape)
        if change_in_squares[first, second] > -1e-9:
            return None
        load[row_of[first]] += moved[first, second]
        load[row_of[second]] -= moved[first, second]
        row_of[[first, second]] = row_of[[second, first]]
    return row_of
