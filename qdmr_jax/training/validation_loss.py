"""The training objective on the validation rows, without dropout."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Plan
from qdmr_jax.errors import InputError
from qdmr_jax.layers.compilation import Program
from qdmr_jax.layers.params import Params, narrowed
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.training.processes import share_out


def even_batch_size(rows: int, most: int) -> int:
    """Batches are all of one size, so this is the one near `most` that leaves out fewest rows."""
    most = min(most, rows)
    return min(range(most, most // 2, -1), key=lambda size: rows % size)


class ValidationLoss:
    """Every validation of every seed reads the same rows. Each process uses one of its devices."""

    def __init__(
        self, model: ModelFamily, rows: Sequence[Any], config: ConfigDict, row_multiple: int
    ) -> None:
        calm = dataclasses.replace(model, config=dataclasses.replace(model.config, dropout=0.0))
        self._model, self._rows = calm, rows[: config.eval.loss_examples]
        # A device has room for as many examples as it trains on at once.
        self._most = math.ceil(config.train.batch_size / row_multiple)
        self._loss = Program(lambda params, batch: calm.summed_loss(params, batch, config.train))

    @functools.cached_property
    def _batches(self) -> tuple[list[Any], int]:
        """The batches, and the number of examples in each."""
        encoded = []
        for row in self._rows:
            with contextlib.suppress(InputError):  # training skips such rows too
                encoded.append(self._model.encode(row))
        if not encoded:
            return [], 0
        size = even_batch_size(len(encoded), self._most)
        batches = self._model.batches(encoded, Plan(size, seed=0))
        return [batches.at(step) for step in range(batches.steps_per_epoch)], size

    def __call__(self, trained: Params) -> dict[str, float]:
        """The entry for the log, alike in every process; none if there are no rows."""
        batches, size = self._batches
        if not batches:
            return {}
        model = dataclasses.replace(self._model, params=trained)
        params = narrowed(dict(model.all_params()), model.config.dtype)

        def losses(share: Sequence[Any]) -> list[float]:
            return list(map(float, jax.device_get([self._loss(params, batch) for batch in share])))

        return {"validation_loss": math.fsum(share_out(losses, batches)) / (size * len(batches))}
