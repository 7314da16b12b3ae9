"""The training batches, as a pure function of the seed and the step."""

import abc
import functools
import math
from collections.abc import Sequence
from typing import Any

import grain
import numpy as np

from qdmr_jax.batching.packing import (
    Batch,
    EncodedExample,
    Widths,
    assign_rows,
    pack_batch,
    round_up,
)
from qdmr_jax.models.hsp.examples import Sentence, StageBatch, pack_stages

_SAMPLED_STEPS = 400
_PACKING_SLACK = 1.02
_VOCABULARY_SLACK = 1.5


class PackedBatches(abc.ABC):
    """Batches of exactly `batch_size` examples, nearly all packed into one shape.

    A batch takes one example from each of `batch_size` bands of length. Its number of tokens then
    hardly varies, so a fixed shape wastes little. `sizes` is [examples, sequences of an example].
    `repeats` says how often an epoch has each example, on average; the default is once.
    """

    def __init__(
        self,
        sizes: np.ndarray,
        batch_size: int,
        seed: int,
        row_multiple: int,
        repeats: Sequence[float] | None = None,
    ) -> None:
        self._sizes = sizes
        self._repeats = np.ones(len(sizes)) if repeats is None else np.array(repeats, float)
        self._batch_size, self._seed, self._row_multiple = batch_size, seed, row_multiple
        self._epoch = functools.lru_cache(maxsize=2)(self._plan_epoch)
        self.steps_per_epoch = int(math.fsum(self._repeats)) // batch_size
        self._sample = np.array([self._chosen(step) for step in range(_SAMPLED_STEPS)])
        # Attention costs more the wider a row is, so use as many as the longest example allows.
        most_rows = (sizes[self._sample].sum(axis=1).max(axis=0) // sizes.max(axis=0)).min()
        self._rows = max(1, int(most_rows) // row_multiple) * row_multiple
        # The smallest shape that holds the first batches. A later one may need more rows.
        self._widths = np.array([round_up(width, 4) for width in self._least_widths(sizes)])
        for chosen in self._sample:
            while assign_rows(sizes[chosen], self._widths, self._rows) is None:
                self._widths += 4

    def _least_widths(self, sizes: np.ndarray) -> np.ndarray:
        totals = sizes[self._sample].sum(axis=1).max(axis=0)
        return np.maximum(sizes.max(axis=0), totals * _PACKING_SLACK / self._rows)

    def _members(self, epoch: int) -> np.ndarray:
        """The epoch's example indices, each as often as its repeats, rounded up or down."""
        random = np.random.default_rng([self._seed, 2, epoch])
        order = random.permutation(len(self._sizes))
        counts = np.diff(np.floor(self._repeats[order].cumsum() + random.random()), prepend=0)
        return np.sort(order.repeat(counts.astype(int)))

    def _plan_epoch(self, epoch: int) -> np.ndarray:
        """Example indices, [steps, batch_size]. Those left over sit out this epoch."""
        random = np.random.default_rng([self._seed, 0, epoch])
        chosen = random.permutation(self._members(epoch))[: self.steps_per_epoch * self._batch_size]
        by_length = chosen[np.argsort(self._sizes[chosen].sum(axis=1), kind="stable")]
        return random.permuted(by_length.reshape(self._batch_size, -1), axis=1).T

    def _chosen(self, step: int) -> np.ndarray:
        epoch, index = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[index]

    @abc.abstractmethod
    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Any:
        """The `own` rows as arrays. Each row has its examples' indices and dropout keys."""

    def at(self, step: int, share: int = 0, shares: int = 1) -> Any:
        """One of `shares` equal runs of the batch's rows. No other row is packed."""
        chosen = self._chosen(step)
        keys = np.random.default_rng([self._seed, 1, step]).integers(2**32, size=len(chosen))
        rows = self._rows
        while (row_of := assign_rows(self._sizes[chosen], self._widths, rows)) is None:
            rows += self._row_multiple
        return self._pack(
            [chosen[row_of == row] for row in range(rows)],
            [keys[row_of == row].tolist() for row in range(rows)],
            slice(share * rows // shares, (share + 1) * rows // shares),
        )

    def between(self, start: int, stop: int, share: int = 0, shares: int = 1) -> grain.IterDataset:
        """The batches of these steps, packed ahead of need on another thread."""
        options = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)
        steps = grain.MapDataset.range(start, stop)
        return steps.map(lambda step: self.at(step, share, shares)).to_iter_dataset(options)


class TransitionBatches(PackedBatches):
    def __init__(
        self,
        examples: Sequence[EncodedExample],
        shared_tokens: Sequence[int],
        batch_size: int,
        seed: int,
        row_multiple: int = 1,
        repeats: Sequence[float] | None = None,
    ) -> None:
        sizes = np.array([[len(part) for part in example] for example in examples])
        super().__init__(sizes[:, :2], batch_size, seed, row_multiple, repeats)
        self._examples, self._shared_tokens, self._own_tokens = examples, shared_tokens, sizes[:, 2]
        self._usual_own_tokens = self._least_widths(self._own_tokens) * _VOCABULARY_SLACK

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Batch:
        own_tokens = max(self._usual_own_tokens, *(self._own_tokens[row].sum() for row in rows))
        question, graph = self._widths.tolist()
        widths = Widths(question, graph, round_up(len(self._shared_tokens) + own_tokens, 64))
        examples = [[self._examples[at] for at in row] for row in rows[own]]
        return pack_batch(examples, widths, self._shared_tokens, keys[own])


class HspBatches(PackedBatches):
    """An example is its question, and then what each stage should write."""

    def __init__(
        self, examples: Sequence[Sequence[Sentence]], batch_size: int, seed: int, row_multiple: int
    ) -> None:
        sizes = np.array([[len(sentence.ids) for sentence in example] for example in examples])
        super().__init__(sizes, batch_size, seed, row_multiple)
        self._examples = examples

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> list[StageBatch]:
        examples = [[self._examples[at] for at in row] for row in rows[own]]
        return pack_stages(examples, self._widths.tolist(), keys[own])
