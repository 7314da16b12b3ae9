"""The baselines' examples, packed into rows.

An example is named sequences. A sequence is columns of one length: `ids`, and any others.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import Layout, Packed, joined
from qdmr_jax.models.cwq_shared.vocabulary import BOS

TARGET = "target"  # the name of the sequence that is written

Columns = Mapping[str, Sequence[int]]
Example = Mapping[str, Columns]


class Rows(NamedTuple):
    """Every array is [rows, width]."""

    tokens: Packed
    columns: dict[str, Any]

    @property
    def first(self) -> Packed:
        """Where a row holds one sequence, its first token can stand for a decoder's."""
        return jax.tree.map(lambda part: part[:, :1], self.tokens)


Batch = Mapping[str, Rows]


def teacher_forced(tokens: Sequence[int]) -> dict[str, Sequence[int]]:
    """What a decoder reads, and what it should write next."""
    return {"ids": [BOS, *tokens[:-1]], "next": tokens}


def pack_examples(
    rows: Sequence[Sequence[Example]],
    like: Example,
    widths: Sequence[int],
    keys: Sequence[Sequence[int]] | None = None,
) -> Batch:
    """`like` gives the names, since a row may be empty. There is a width for each sequence."""

    def pack(name: str, width: int) -> Rows:
        layout = Layout([[one[name]["ids"] for one in row] for row in rows], width)
        columns = {
            column: layout.fill(joined(one[name][column] for row in rows for one in row), 0)
            for column in like[name]
            if column != "ids"
        }
        return Rows(layout.pack(keys), columns)

    return {name: pack(name, width) for name, width in zip(like, widths, strict=True)}


def sizes_of(example: Example) -> list[int]:
    return [len(columns["ids"]) for columns in example.values()]


class ExampleBatches(PackedBatches):
    def __init__(self, examples: Sequence[Example], plan: Plan) -> None:
        super().__init__(np.array(list(map(sizes_of, examples))), plan)
        self._examples = examples

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Batch:
        examples = [[self._examples[at] for at in row] for row in rows[own]]
        return pack_examples(examples, self._examples[0], self._widths.tolist(), keys[own])
