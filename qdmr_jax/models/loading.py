"""Finds and checks a model: a shipped one, a model folder, a workdir's best, or one on the Hub."""

import dataclasses
import difflib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qdmr_jax.errors import InputError
from qdmr_jax.io.damage import damaged
from qdmr_jax.io.hub import Repository, is_hub_name
from qdmr_jax.io.tensors import value_fault
from qdmr_jax.limits import MAX_LAYERS
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.registry import family_of
from qdmr_jax.storage.hub_model import fetch_model, without_local_paths
from qdmr_jax.storage.model_folder import (
    DESCRIPTION,
    WEIGHTS,
    open_description,
    read_weights,
    verify_checksums,
)

_SHIPPED = Path(__file__).parent.parent / "shipped"
_SMALL = _SHIPPED / "small"  # has the files that its two levels share


def shipped_model(level: str, size: str = "base") -> Path:
    if level not in ("low", "high"):
        raise InputError(f"unknown level {level!r}; use low or high")
    if size not in ("base", "small"):
        raise InputError(f"unknown size {size!r}; use base or small")
    return (_SHIPPED if size == "base" else _SMALL) / level


def load_model(source: str | os.PathLike[str], step: int | None = None) -> ModelFamily:
    """`source` is a folder or, as a str that names no local path, org/name[@revision].

    `step` picks one of a workdir's checkpoints.
    """
    folder, is_from_hub = _find(source)
    with open_description(folder) as description:
        folder = _SMALL if folder.resolve().parent == _SMALL.resolve() else folder
        has_checksums = verify_checksums(folder, description)
        model = _described(
            without_local_paths(description, folder) if is_from_hub else description, folder
        )
    if (folder / WEIGHTS).exists():
        if step is not None:
            raise InputError(f"{source} is a model folder, with no checkpoints; name a workdir")
        model = dataclasses.replace(model, params=read_weights(folder))
    else:
        from qdmr_jax.storage.checkpoints import read_best  # Orbax is slow to import

        model = model.at_checkpoint(*read_best(folder, step))
    # Export checked all that it gave a checksum, but a stranger could have computed one too.
    if is_from_hub or not (has_checksums or folder.is_relative_to(_SHIPPED)):
        check_weights(model, folder)
    return model


def _find(source: str | os.PathLike[str]) -> tuple[Path, bool]:
    """The folder, and whether it came from the Hub."""
    if (path := Path(source)).exists():
        return path, False
    absent = f"there is no folder {path}"
    beside = [found.parent.name for found in path.parent.glob(f"*/{DESCRIPTION}")]
    for near in difflib.get_close_matches(path.name, beside, 1):
        absent += f" (did you mean {path.parent / near}?)"
    name, _, revision = os.fspath(source).partition("@")
    if not (isinstance(source, str) and is_hub_name(name)):
        raise InputError(f"{absent}; name a model folder, a workdir, or org/name on the Hub")
    try:
        return fetch_model(Repository(name, revision or None)), True
    except InputError as error:
        raise InputError(f"{absent}, and {error}") from error


def _described(description: Mapping[str, Any], folder: Path) -> ModelFamily:
    """The model without its weights. Raises ValueError for what training could not have written."""
    for name, value in description["architecture"].items():
        if name.endswith("layers") and isinstance(value, int) and value > MAX_LAYERS:
            raise ValueError(f"it has more than {MAX_LAYERS} layers")
    model = family_of(description["kind"]).from_description(description, folder)
    for key, value in model.structure().items():
        option = model.OPTIONS.get(key)
        if option and value is not None and not option.rule.accepts(value):
            raise ValueError(f"{key} is {value!r}, and must be {option.rule.wanted}")
    return dataclasses.replace(model, provenance={**description["provenance"]})


def check_weights(model: ModelFamily, folder: Path) -> None:
    """Raises InputError unless they have the names and shapes that it needs, and are finite."""
    try:
        fault = model.misfit(model.params)
    except (TypeError, ValueError, ArithmeticError, LookupError) as error:
        raise damaged(folder / DESCRIPTION, f"no network has its architecture: {error}") from error
    if fault:
        raise InputError(
            f"the weights in {folder} do not fit its {DESCRIPTION}: {fault}; restore both"
        )
    for path, value in model.params.items():
        if fault := value_fault(path, value):
            if (folder / WEIGHTS).exists():
                raise damaged(folder / WEIGHTS, fault)
            raise InputError(
                f"the run in {folder} diverged: {fault}; train again at a lower learning rate"
            )
