"""Finds a model: a shipped one, a model folder, or the best checkpoint of a workdir."""

import dataclasses
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.inference.model_folder import WEIGHTS, Model, read_weights

_SHIPPED = Path(__file__).parent.parent / "shipped"


def shipped_model(level: str) -> Path:
    if level not in ("low", "high"):
        raise InputError(f"unknown level {level!r}; use low or high")
    if not (_SHIPPED / level).is_dir():
        raise InputError(
            f"no {level}-level model ships with this version; train one with "
            f"`qdmr-jax train --config=break --config.data.level={level}` and name its workdir"
        )
    return _SHIPPED / level


def load_model(folder: Path) -> Model:
    model = Model.from_description(folder)
    if (folder / WEIGHTS).exists():
        return dataclasses.replace(model, params=read_weights(folder))
    from qdmr_jax.training.checkpoints import read_best  # Orbax is slow to import

    params, selected = read_best(folder)
    return dataclasses.replace(model, params=params, provenance=model.provenance | selected)
