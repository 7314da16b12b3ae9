"""HSP's sequences, packed into rows."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import Packed, fill_rows, pack_sequences
from qdmr_jax.models.cwq_shared.vocabulary import BOS, EOS, UNK, Sentence


class Source(NamedTuple):
    """A stage's input sequence. Each array is [rows, width]."""

    tokens: Packed
    tags: Any
    offered: Any


class StageBatch(NamedTuple):
    """One stage, for teacher forcing."""

    source: Source
    previous: Packed  # BOS, and all the target's words but the last
    target: Any
    weight: Any  # 1 over the target's length (Eq. 9); 0 for padding


Keys = Sequence[Sequence[int]] | None


def pack_source(rows: Sequence[Sequence[Sentence]], width: int, keys: Keys = None) -> Source:
    return Source(
        pack_sequences([[one.ids for one in row] for row in rows], width, keys),
        fill_rows([[one.tags for one in row] for row in rows], width, 0, np.int32),
        fill_rows([[one.offered for one in row] for row in rows], width, UNK, np.int32),
    )


def _pack_stage(
    source: Source, rows: Sequence[Sequence[Sentence]], width: int, keys: Keys
) -> StageBatch:
    weights = [[np.full(len(one.ids), 1 / len(one.ids)) for one in row] for row in rows]
    return StageBatch(
        source,
        pack_sequences([[[BOS, *one.ids[:-1]] for one in row] for row in rows], width, keys),
        fill_rows([[one.target for one in row] for row in rows], width, EOS, np.int32),
        fill_rows(weights, width, 0, np.float32),
    )


def pack_stages(
    rows: Sequence[Sequence[Sequence[Sentence]]], widths: Sequence[int], keys: Keys = None
) -> list[StageBatch]:
    """Each stage reads the sequence before the one that it writes."""
    sequences = [
        ([[example[at] for example in row] for row in rows], width)
        for at, width in enumerate(widths)
    ]
    return [
        _pack_stage(pack_source(*read, keys), *written, keys)
        for read, written in itertools.pairwise(sequences)
    ]


class HspBatches(PackedBatches):
    """An example is its question, and then what each stage should write."""

    def __init__(self, examples: Sequence[Sequence[Sentence]], plan: Plan) -> None:
        sizes = np.array([[len(sentence.ids) for sentence in example] for example in examples])
        super().__init__(sizes, plan)
        self._examples = examples

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> list[StageBatch]:
        examples = [[self._examples[at] for at in row] for row in rows[own]]
        return pack_stages(examples, self._widths.tolist(), keys[own])
