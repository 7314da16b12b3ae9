"""The training batches, as a pure function of the seed and the step."""

import abc
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import Packed, assign_rows, pack_sequences, round_up
from qdmr_jax.io.ahead import map_ahead

_SAMPLED_STEPS = 400
_PACKING_SLACK = 1.02
_PACKED_AHEAD = 4


class Plan(NamedTuple):
    batch_size: int
    seed: int
    row_multiple: int = 1  # a batch's rows must divide among the devices and microbatches
    repeats: Sequence[float] | None = None  # how often an epoch has each example; once, if None
    prefers_padding: bool = False  # to compiling for another shape, as an accelerator does


class Batches(abc.ABC):
    """Batches of exactly `batch_size` examples. `sizes` is [examples, sequences of an example].

    A batch takes one example from each of `batch_size` bands of length. Its number of tokens then
    hardly varies, so a fixed shape wastes little.
    """

    def __init__(self, sizes: np.ndarray, plan: Plan) -> None:
        self._sizes, self._plan = sizes, plan
        self._repeats = np.ones(len(sizes)) if plan.repeats is None else np.array(plan.repeats)
        self._epoch = functools.lru_cache(maxsize=2)(self._plan_epoch)
        self.steps_per_epoch = int(math.fsum(self._repeats)) // plan.batch_size

    def _members(self, epoch: int) -> np.ndarray:
        """The epoch's example indices, each as often as its repeats, rounded up or down."""
        random = np.random.default_rng([self._plan.seed, 2, epoch])
        order = random.permutation(len(self._sizes))
        counts = np.diff(np.floor(self._repeats[order].cumsum() + random.random()), prepend=0)
        return np.sort(order.repeat(counts.astype(int)))

    def _plan_epoch(self, epoch: int) -> np.ndarray:
        """Example indices, [steps, batch_size]. Those left over sit out this epoch."""
        random, steps = np.random.default_rng([self._plan.seed, 0, epoch]), self.steps_per_epoch
        chosen = random.permutation(self._members(epoch))[: steps * self._plan.batch_size]
        lengths = self._sizes[chosen].sum(axis=1).tolist()
        bands = [band for (band,) in group_by_length(lengths, steps, longest_first=False)]
        return random.permuted(chosen[np.array(bands)], axis=1).T

    def _chosen(self, step: int) -> np.ndarray:
        epoch, index = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[index]

    @abc.abstractmethod
    def _assign(self, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        """The row of each of these examples, and the number of rows."""

    @abc.abstractmethod
    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Any:
        """The `own` rows as arrays. Each row has its examples' indices and dropout keys."""

    def at(self, step: int, share: int = 0, shares: int = 1) -> Any:
        """One of `shares` equal runs of the batch's rows. No other row is packed."""
        chosen = self._chosen(step)
        keys = np.random.default_rng([self._plan.seed, 1, step]).integers(2**32, size=len(chosen))
        row_of, rows = self._assign(chosen)
        return self._pack(
            [chosen[row_of == row] for row in range(rows)],
            [keys[row_of == row].tolist() for row in range(rows)],
            slice(share * rows // shares, (share + 1) * rows // shares),
        )

    def between(self, start: int, stop: int, share: int = 0, shares: int = 1) -> Iterator[Any]:
        """The batches of these steps, packed ahead of need on another thread."""
        pack = functools.partial(self.at, share=share, shares=shares)
        return map_ahead(pack, range(start, stop), _PACKED_AHEAD)


class PaddedBatches(Batches):
    """One example a row. An example is named sequences of integers, and a batch has those names."""

    def __init__(self, examples: Sequence[Mapping[str, Sequence[int]]], plan: Plan) -> None:
        self._examples, self._names = examples, list(examples[0])
        sizes = np.array([[len(example[name]) for name in self._names] for example in examples])
        super().__init__(sizes, plan)

    def _assign(self, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        return np.arange(len(chosen)), round_up(len(chosen), self._plan.row_multiple)

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> dict[str, Packed]:
        return {
            name: pack_sequences(
                [[self._examples[at][name] for at in row] for row in rows[own]], width, keys[own]
            )
            for name, width in zip(self._names, self._sizes.max(axis=0).tolist(), strict=True)
        }


def _even_widths(longest: np.ndarray, totals: np.ndarray, rows: int) -> np.ndarray:
    return np.maximum(longest, totals * _PACKING_SLACK / rows)


class PackedBatches(Batches):
    """Several examples a row, end to end. Nearly all batches have one shape."""

    # Where one kind of sequence has a few very long ones, they leave the rest of their row empty.
    SPARE_ROWS = 0  # fewer, wider rows then hold less padding

    def __init__(self, sizes: np.ndarray, plan: Plan) -> None:
        super().__init__(sizes, plan)
        self._sample = np.array([self._chosen(step) for step in range(_SAMPLED_STEPS)])
        self._rows, self._widths = self._shape_for(self._sample, sizes.max(axis=0))

    def _shape_for(self, sample: np.ndarray, longest: np.ndarray) -> tuple[int, np.ndarray]:
        """The fewest places that hold each of these batches. A later one may need more rows."""
        sizes, multiple = self._sizes, self._plan.row_multiple
        totals = sizes[sample].sum(axis=1).max(axis=0)
        # Attention costs more the wider a row is, so use as many as the longest example allows.
        rows = max(1, (int((totals // longest).min()) - self.SPARE_ROWS) // multiple) * multiple
        widths = np.array([round_up(width, 4) for width in _even_widths(longest, totals, rows)])
        for chosen in sample:
            while assign_rows(sizes[chosen], widths, rows) is None:
                widths += 4
        return rows + multiple * self._plan.prefers_padding, widths

    def _least_widths(self, sizes: np.ndarray) -> np.ndarray:
        totals = sizes[self._sample].sum(axis=1).max(axis=0)
        return _even_widths(sizes.max(axis=0), totals, self._rows)

    def _assign(self, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        rows = self._rows
        while (row_of := assign_rows(self._sizes[chosen], self._widths, rows)) is None:
            rows += self._plan.row_multiple
        return row_of, rows
