"""A model on disk: model.json, weights.safetensors, and whatever else its family needs."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"


def write_description(folder: Path, entries: Mapping[str, Any]) -> None:
    description = {"format_version": FORMAT_VERSION, **entries}
    with atomic_text(folder / DESCRIPTION) as file:
        file.write(json.dumps(description, indent=2, ensure_ascii=False) + "\n")


@contextlib.contextmanager
def open_description(folder: Path) -> Iterator[dict[str, Any]]:
    """The entries of model.json. One that the block finds missing or malformed is its fault."""
    path = folder / DESCRIPTION
    if not path.is_file():
        raise InputError(f"{folder} has no {DESCRIPTION}; name a model folder or a workdir")
    try:
        description = json.loads(path.read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer qdmr-jax; upgrade to open it")
        yield description
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}); export the model again") from error


@contextlib.contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """A folder to fill, which takes this name once it is whole."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; remove it or choose another folder")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        (partial := Path(scratch, "model")).mkdir()
        yield partial
        partial.replace(folder)


def write_weights(folder: Path, params: Mapping[str, Any], dtype: str) -> None:
    tensors = {path: np.ascontiguousarray(value, dtype) for path, value in params.items()}
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(tensors))


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError as error:
        raise InputError(f"{folder / WEIGHTS} is damaged ({error}); export it again") from error
