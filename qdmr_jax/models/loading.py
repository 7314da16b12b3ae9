"""Finds a model: a shipped one, a model folder, or the best checkpoint of a workdir."""

import dataclasses
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.registry import family_of
from qdmr_jax.storage.model_folder import WEIGHTS, open_description, read_weights

_SHIPPED = Path(__file__).parent.parent / "shipped"


def shipped_model(level: str) -> Path:
    if level not in ("low", "high"):
        raise InputError(f"unknown level {level!r}; use low or high")
    return _SHIPPED / level


def load_model(folder: Path) -> ModelFamily:
    with open_description(folder) as description:
        model = family_of(description["kind"]).from_description(description, folder)
        provenance = description["provenance"]
    if (folder / WEIGHTS).exists():
        return dataclasses.replace(model, params=read_weights(folder), provenance=provenance)
    from qdmr_jax.storage.checkpoints import read_best  # Orbax is slow to import

    params, selected = read_best(folder)
    return dataclasses.replace(model, params=params, provenance=provenance | selected)
