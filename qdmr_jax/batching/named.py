"""Examples that are named sequences of integers, several to a row."""

from collections.abc import Mapping, Sequence

import numpy as np

from qdmr_jax.batching.epochs import PackedBatches, Plan
from qdmr_jax.batching.packing import Packed, pack_sequences


class NamedPackedBatches(PackedBatches):
    """Like `PaddedBatches`, for a network that tells a row's examples apart by their `owner`."""

    def __init__(self, examples: Sequence[Mapping[str, Sequence[int]]], plan: Plan) -> None:
        self._examples, self._names = examples, list(examples[0])
        sizes = np.array([[len(example[name]) for name in self._names] for example in examples])
        super().__init__(sizes, plan)

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> dict[str, Packed]:
        return {
            name: pack_sequences(
                [[self._examples[at][name] for at in row] for row in rows[own]], width, keys[own]
            )
            for name, width in zip(self._names, self._widths.tolist(), strict=True)
        }
