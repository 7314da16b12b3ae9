"""The training batches, as a pure function of the seed and the step."""

import functools
from collections.abc import Sequence

import grain
import numpy as np

from qdmr_jax.data.packing import Batch, EncodedExample, Widths, assign_rows, pack_batch, round_up

_SAMPLED_STEPS = 400
_PACKING_SLACK = 1.02
_VOCABULARY_SLACK = 1.5


class TrainingBatches:
    """Batches of exactly `batch_size` examples, nearly all packed into one shape.

    A batch takes one example from each of `batch_size` bands of length. Its number of tokens then
    hardly varies, so a fixed shape wastes little.
    """

    def __init__(
        self,
        examples: Sequence[EncodedExample],
        shared_tokens: Sequence[int],
        batch_size: int,
        seed: int,
        row_multiple: int = 1,
    ) -> None:
        self._examples, self._shared_tokens = examples, shared_tokens
        self._batch_size, self._seed, self._row_multiple = batch_size, seed, row_multiple
        self._sizes = np.array([[len(part) for part in example] for example in examples])
        self._epoch = functools.lru_cache(maxsize=2)(self._plan_epoch)
        self.steps_per_epoch = len(examples) // batch_size
        self._rows, self._widths = self._choose_shape()

    def _choose_shape(self) -> tuple[int, Widths]:
        """The smallest shape that holds the first batches. A later one may need more rows."""
        sample = [self._sizes[self._chosen(step)] for step in range(_SAMPLED_STEPS)]
        totals, longest = np.sum(sample, axis=1).max(axis=0), self._sizes.max(axis=0)
        # Attention costs more the wider a row is, so use as many as the longest example allows.
        rows = max(1, int(totals[1] // longest[1]) // self._row_multiple) * self._row_multiple
        needed = np.maximum(longest, totals * _PACKING_SLACK / rows)
        widths = np.array([round_up(width, 4) for width in needed[:2]])
        for sizes in sample:
            while assign_rows(sizes[:, :2], widths, rows) is None:
                widths += 4
        question, graph = widths.tolist()
        return rows, Widths(question, graph, self._vocabulary_width(needed[2] * _VOCABULARY_SLACK))

    def _vocabulary_width(self, own_tokens: float) -> int:
        return round_up(len(self._shared_tokens) + own_tokens, 64)

    def _plan_epoch(self, epoch: int) -> np.ndarray:
        """Example indices, [steps, batch_size]. Those left over sit out this epoch."""
        random = np.random.default_rng([self._seed, 0, epoch])
        chosen = random.permutation(len(self._examples))[: self.steps_per_epoch * self._batch_size]
        by_length = chosen[np.argsort(self._sizes[chosen, :2].sum(axis=1), kind="stable")]
        return random.permuted(by_length.reshape(self._batch_size, -1), axis=1).T

    def _chosen(self, step: int) -> np.ndarray:
        epoch, index = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[index]

    def at(self, step: int, share: int = 0, shares: int = 1) -> Batch:
        """One of `shares` equal runs of the batch's rows. No other row is packed."""
        chosen = self._chosen(step)
        keys = np.random.default_rng([self._seed, 1, step]).integers(2**32, size=len(chosen))
        sizes, rows = self._sizes[chosen], self._rows
        while (row_of := assign_rows(sizes[:, :2], self._widths[:2], rows)) is None:
            rows += self._row_multiple
        needed = self._vocabulary_width(np.bincount(row_of, sizes[:, 2]).max())
        own_rows = np.split(np.arange(rows), shares)[share]
        return pack_batch(
            [[self._examples[at] for at in chosen[row_of == row]] for row in own_rows],
            self._widths._replace(vocabulary=max(self._widths.vocabulary, needed)),
            self._shared_tokens,
            [keys[row_of == row].tolist() for row in own_rows],
        )

    def between(self, start: int, stop: int, share: int = 0, shares: int = 1) -> grain.IterDataset:
        """The batches of these steps, packed ahead of need on another thread."""
        options = grain.ReadOptions(num_threads=1, prefetch_buffer_size=4)
        steps = grain.MapDataset.range(start, stop)
        return steps.map(lambda step: self.at(step, share, shares)).to_iter_dataset(options)
