"""Examples that are named sequences of integers, several to a row."""

from collections.abc import Mapping, Sequence

import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import Packed, assign_rows, pack_sequences

_RARE_LONG_ONES = 0.15  # of the batches may have an example that is too long for the usual rows


class NamedPackedBatches(PackedBatches):
    """Like `PaddedBatches`, for a network that tells a row's examples apart by their `owner`.

    A recurrent network takes a step for each place in a row. So where a few examples are far
    longer than the rest, the batches without them get a second shape, of more and shorter rows.
    """

    IS_RECURRENT = True  # if not, the second shape pays only on a CPU

    def __init__(self, examples: Sequence[Mapping[str, Sequence[int]]], plan: Plan) -> None:
        self._examples, self._names = examples, list(examples[0])
        sizes = np.array([[len(example[name]) for name in self._names] for example in examples])
        super().__init__(sizes, plan)
        longest = sizes[self._sample].max(axis=1)
        share = (longest / self._widths).max(axis=1)
        is_usual = share <= np.quantile(share, 1 - _RARE_LONG_ONES)
        rows, widths = self._shape_for(self._sample[is_usual], longest[is_usual].max(axis=0))
        pays = rows >= 1.5 * self._rows and (self.IS_RECURRENT or not plan.prefers_padding)
        self._short = (rows, widths) if pays else None

    def _assign(self, chosen: np.ndarray) -> tuple[np.ndarray, int]:
        if self._short:
            rows, widths = self._short
            if (row_of := assign_rows(self._sizes[chosen], widths, rows)) is not None:
                return row_of, rows
        return super()._assign(chosen)

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> dict[str, Packed]:
        widths = self._widths
        if self._short and len(rows) == self._short[0]:
            fullest = np.max([self._sizes[row].sum(axis=0) for row in rows], axis=0)
            widths = self._short[1] if (fullest <= self._short[1]).all() else widths
        return {
            name: pack_sequences(
                [[self._examples[at][name] for at in row] for row in rows[own]], width, keys[own]
            )
            for name, width in zip(self._names, widths.tolist(), strict=True)
        }
