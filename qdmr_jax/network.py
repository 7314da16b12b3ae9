"""A stored model's Flax module, parameters and loss, for a training script of one's own."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.errors import InputError
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.layers.params import Params, narrowed, variables
from qdmr_jax.models.decoder import check_question, tidy
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.parser import Steps, to_graph
from qdmr_jax.tasks.qdmr.example import Example

Pairs = Iterable[tuple[str, Steps]]


class Network:
    """Make one with `Network.load`. Parameters are flat dictionaries from path to array.

    `module` is the Linen module, `params` are the parameters that the model was trained in, and
    `frozen` are the others: the backbone's, for a model with adapters.
    """

    def __init__(self, model: TransitionModel) -> None:
        self._model, self.module = model, model.network
        every = dict(model.all_params())
        frozen = {path: every.pop(path) for path in list(every) if model.is_frozen(path)}
        self.params: Params = {path: jnp.asarray(value, "float32") for path, value in every.items()}
        self.frozen: Params = narrowed(frozen, model.config.dtype)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        level: str = "low",
        size: str = "base",
        precision: str = "auto",
    ) -> Self:
        """Opens a model folder or a workdir; with no path, the shipped model of that level."""
        dtype = operand_type(precision)
        model = load_model(shipped_model(level, size) if path is None else path)
        if not isinstance(model, TransitionModel):
            raise InputError(f"{path} is a {model.KIND} model; use a transition parser or BART")
        config = dataclasses.replace(model.config, dtype=dtype, dropout=0.0)
        return cls(dataclasses.replace(model, config=config))

    def batch(self, pairs: Pairs) -> Any:
        """Questions and their decompositions, as one tree of arrays whose shape fits them."""
        return self._batches(pairs, None, seed=0).at(0)

    def batches(self, pairs: Pairs, batch_size: int, steps: int, seed: int = 0) -> Iterator[Any]:
        """Shuffled batches, epoch after epoch. Nearly all have one shape, for `jit`."""
        return self._batches(pairs, batch_size, seed).between(0, steps)

    def _batches(self, pairs: Pairs, size: int | None, seed: int) -> Batches:
        encoded = []
        for number, pair in enumerate(pairs, start=1):
            if isinstance(pair, str) or len(pair) != 2:
                raise TypeError("give a list of (question, decomposition) pairs")
            try:
                check_question(question := tidy(pair[0]))
                encoded.append(self._model.encode(Example("", question, to_graph(pair[1]))))
            except InputError as error:
                raise InputError(f"pair {number}: {error}") from None
        if not encoded:
            raise InputError("there are no pairs; give at least one")
        if size is not None and not 0 < size <= len(encoded):
            raise InputError(
                f"batch_size is {size}; it must be from 1 to {len(encoded)}, the pairs"
            )
        return self._model.batches(encoded, Plan(size or len(encoded), seed))

    def variables(self, params: Params, frozen: Params) -> dict[str, Any]:
        """For `module.apply(variables, batch)`, which gives each gold symbol's log-probability."""
        return variables(params | frozen)

    def loss(self, params: Params, frozen: Params, batch: Any) -> Float[Array, ""]:
        """Eq. 7: each pair's negative log-likelihood over its number of actions, averaged.

        `frozen` is an argument so that `jit` does not copy the backbone into the program.
        """
        pairs = (batch.graph.owner.max(axis=1) + 1).sum()
        return self._model.summed_loss(params | frozen, batch, ConfigDict()) / pairs

    def save(self, params: Params, folder: str | os.PathLike[str]) -> None:
        """Writes a new model folder, for `Parser.load`, with the same lexicon and calibration."""
        if _shapes(params) != _shapes(self.params):
            raise InputError("these parameters do not fit; give the paths and shapes of `params`")
        provenance = self._model.provenance | {"weights_replaced": True}
        dataclasses.replace(self._model, params=params, provenance=provenance).save(Path(folder))


def _shapes(params: Params) -> dict[str, tuple[int, ...]]:
    return {path: np.shape(value) for path, value in params.items()}
