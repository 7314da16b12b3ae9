"""HSP's sequences, packed into rows."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import PADDING, Packed, fill_rows, pack_sequences
from qdmr_jax.models.cwq_shared.vocabulary import BOS, EOS, UNK, Sentence


class Source(NamedTuple):
    """A stage's input sequence. Each array is [rows, width]."""

    tokens: Packed
    tags: Any
    offered: Any
    vectors: Any = None  # [rows, width, vector], for a question that a pretrained encoder has read


class StageBatch(NamedTuple):
    """One stage, for teacher forcing."""

    source: Source
    previous: Packed  # BOS, and all the target's words but the last
    target: Any
    weight: Any  # 1 over the target's length (Eq. 9); 0 for padding


Keys = Sequence[Sequence[int]] | None
Examples = Sequence[Sequence[Sequence[Sentence]]]  # by row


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
    rows: Examples, widths: Sequence[int], keys: Keys = None, read: Examples | None = None
) -> list[StageBatch]:
    """Each stage reads the sequence before the one that it writes, as `read` has it if given."""

    def column(examples: Examples, at: int) -> list[list[Sentence]]:
        return [[example[at] for example in row] for row in examples]

    return [
        _pack_stage(
            pack_source(column(read or rows, at), source, keys), column(rows, at + 1), target, keys
        )
        for at, (source, target) in enumerate(itertools.pairwise(widths))
    ]


def fill_vectors(question: Source, rows: Sequence[Sequence[np.ndarray]], width: int) -> Source:
    """`rows` has the vectors of each row's questions."""
    vectors = np.zeros((*question.tags.shape, width), np.float32)
    found = [vectors[0, :0], *itertools.chain(*rows)]  # a process's rows may all be empty
    vectors[question.tokens.owner != PADDING] = np.concatenate(found)
    return question._replace(vectors=vectors)


def corrupted(sentence: Sentence, donor: Sentence, random: np.random.Generator) -> Sentence:
    """With the donor's words over a random span, so that a predicate replaces a predicate."""
    shared = min(len(sentence.ids), len(donor.ids)) - 1  # EOS stays
    start, stop = sorted(random.choice(shared + 1, 2, replace=False))
    # The donor's unknown words are not there to be copied, so it offers its plain ids.
    pairs = zip(sentence[:3], (donor.ids, donor.tags, donor.ids), strict=True)
    ids, tags, offered = ([*own[:start], *new[start:stop], *own[stop:]] for own, new in pairs)
    return Sentence(ids, tags, offered, sentence.target)


class HspBatches(PackedBatches):
    """An example is its question, and then what each stage should write.

    `noise` is the share of examples whose later stages read corrupted earlier ones.
    """

    SPARE_ROWS = 1

    def __init__(
        self,
        examples: Sequence[Sequence[Sentence]],
        plan: Plan,
        noise: float = 0.0,
        vectors: Sequence[np.ndarray] = (),
    ) -> None:
        sizes = np.array([[len(sentence.ids) for sentence in example] for example in examples])
        super().__init__(sizes, plan)
        self._examples, self._noise, self._vectors = examples, noise, vectors

    def _as_read(self, at: int, key: int) -> Sequence[Sentence]:
        """It depends on the example's dropout key, and so not on the packing."""
        if not self._noise or (random := np.random.default_rng(key)).random() >= self._noise:
            return self._examples[at]
        question, *stages = self._examples[at]
        donor = self._examples[int(random.integers(len(self._examples)))]
        return [
            question,
            *(corrupted(*pair, random) for pair in zip(stages, donor[1:], strict=True)),
        ]

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> list[StageBatch]:
        rows, keys = rows[own], keys[own]
        examples = [[self._examples[at] for at in row] for row in rows]
        read = [list(map(self._as_read, *row)) for row in zip(rows, keys, strict=True)]
        first, *later = pack_stages(examples, self._widths.tolist(), keys, read)
        if self._vectors:
            vectors = [[self._vectors[at] for at in row] for row in rows]
            source = fill_vectors(first.source, vectors, self._vectors[0].shape[-1])
            first = first._replace(source=source)
        return [first, *later]
