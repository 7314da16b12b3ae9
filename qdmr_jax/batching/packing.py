"""Lays examples end to end in rows of a fixed width, so that little of a batch is padding."""

from collections.abc import Sequence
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
