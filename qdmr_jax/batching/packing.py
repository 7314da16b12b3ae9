"""Lays examples end to end in rows of a fixed width, so that little of a batch is padding."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

PADDING = -1  # as the owner of a token


class Packed(NamedTuple):
    """Sequences end to end. Each field is [rows, width]."""

    ids: Any
    owner: Any  # which of the row's sequences the token is part of
    position: Any  # in that sequence
    dropout_key: Any  # the owner's


def round_up(size: float, multiple: int) -> int:
    return int(-(-size // multiple) * multiple)


def fill_rows(rows: Sequence[Sequence[Any]], width: int, padding: int, dtype: Any) -> np.ndarray:
    """Joins each row's sequences and pads it."""
    filled = np.full((len(rows), width), padding, dtype)
    for index, sequences in enumerate(rows):
        values = np.concatenate([[], *sequences])
        filled[index, : len(values)] = values
    return filled


def joined(sequences: Iterable[Iterable[int]]) -> np.ndarray:
    return np.fromiter(itertools.chain.from_iterable(sequences), np.int64)


class Layout:
    """Where the tokens of rows of sequences go. Its arrays have an entry for each token."""

    def __init__(self, rows: Sequence[Sequence[Sequence[int]]], width: int) -> None:
        lengths = joined(map(len, row) for row in rows)
        self.ids = joined(itertools.chain.from_iterable(rows))
        self.sequence = np.arange(len(lengths)).repeat(lengths)  # counted over all the rows
        self.first = (lengths.cumsum() - lengths)[self.sequence]  # token of the same sequence
        self.owner = joined(range(len(row)) for row in rows)[self.sequence]
        self._is_token = np.arange(width) < joined([sum(map(len, row))] for row in rows)[:, None]

    def fill(self, values: ArrayLike, padding: int, dtype: Any = np.int32) -> np.ndarray:
        """[rows, width], from a value for each token."""
        filled = np.full(self._is_token.shape, padding, dtype)
        filled[self._is_token] = values
        return filled

    def pack(self, keys: Sequence[Sequence[int]] | None) -> Packed:
        return Packed(
            ids=self.fill(self.ids, 0),
            owner=self.fill(self.owner, PADDING),
            position=self.fill(np.arange(len(self.ids)) - self.first, 0),
            dropout_key=self.fill(joined(keys)[self.sequence] if keys else 0, 0, np.uint32),
        )


def pack_sequences(
    rows: Sequence[Sequence[Sequence[int]]], width: int, keys: Sequence[Sequence[int]] | None = None
) -> Packed:
    return Layout(rows, width).pack(keys)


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
