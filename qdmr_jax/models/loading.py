"""Finds a model: a shipped one, a model folder, or the best checkpoint of a workdir."""

import dataclasses
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.models.bart_seq2seq.family import BaselineModel
from qdmr_jax.models.base import WEIGHTS, Model, read_description, read_weights
from qdmr_jax.models.hsp.family import HspModel
from qdmr_jax.models.transition.family import TransitionModel

_SHIPPED = Path(__file__).parent.parent / "shipped"
_KINDS: dict[str, type[Model]] = {
    kind.KIND: kind for kind in (TransitionModel, BaselineModel, HspModel)
}


def shipped_model(level: str) -> Path:
    if level not in ("low", "high"):
        raise InputError(f"unknown level {level!r}; use low or high")
    return _SHIPPED / level


def load_model(folder: Path) -> Model:
    model = read_description(folder, _KINDS)
    if (folder / WEIGHTS).exists():
        return dataclasses.replace(model, params=read_weights(folder))
    from qdmr_jax.storage.checkpoints import read_best  # Orbax is slow to import

    params, selected = read_best(folder)
    return dataclasses.replace(model, params=params, provenance=model.provenance | selected)
