"""A model on disk: model.json, weights.safetensors, and whatever else its family needs."""

import contextlib
import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from qdmr_jax.errors import InputError
from qdmr_jax.io.damage import damaged
from qdmr_jax.io.output import atomic_text
from qdmr_jax.io.tensors import open_safetensors, value_fault

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
CHECKSUMS = "sha256"  # an entry that the first release neither writes nor reads
_SCALE = ":scale"  # ends the name of the tensor that goes with one of int8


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
    except InputError:
        raise
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise damaged(path, error) from error


def word_list(entry: Any, name: str, length: int | None = None) -> tuple[str, ...]:
    """An entry of the description that must be a list of words."""
    if not isinstance(entry, list) or not all(isinstance(word, str) for word in entry):
        raise ValueError(f"its {name} is not a list of words")
    if length not in (None, len(entry)):
        raise ValueError(f"its {name} has {len(entry)} words, not {length}")
    return tuple(entry)


def _file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _architecture_checksum(description: Mapping[str, Any]) -> str:
    text = json.dumps([description["kind"], description["architecture"]], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def checksums(folder: Path, description: Mapping[str, Any]) -> dict[str, Any]:
    """The entry that vouches for the architecture, and for each file that the folder has so far."""
    files = {path.name: _file_checksum(path) for path in sorted(folder.iterdir()) if path.is_file()}
    return {CHECKSUMS: {"architecture": _architecture_checksum(description), "files": files}}


def listed_files(description: Mapping[str, Any]) -> dict[str, str]:
    """The checksum of each file, by name. A folder from the first release lists none."""
    files = description[CHECKSUMS]["files"] if CHECKSUMS in description else {}
    if not all(re.fullmatch(r"\w[\w.-]*", name) for name in files):
        raise ValueError("its checksums name a file outside its folder")
    return files


def verify_checksums(folder: Path, description: Mapping[str, Any]) -> bool:
    """Whether the weights have a checksum. Raises InputError if any checksum does not hold."""
    if CHECKSUMS not in description:
        return False
    if description[CHECKSUMS]["architecture"] != _architecture_checksum(description):
        raise damaged(folder / DESCRIPTION, "its architecture is not the one that was exported")
    for name, checksum in (files := listed_files(description)).items():
        if not (path := folder / name).is_file() or _file_checksum(path) != checksum:
            raise damaged(path, f"its checksum is not the one in {DESCRIPTION}")
    return WEIGHTS in files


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


def _quantised(path: str, tensor: np.ndarray) -> dict[str, np.ndarray]:
    """A matrix in a byte a weight, with a scale for each output feature or embedded token."""
    largest = np.abs(tensor).max(axis=0 if path.endswith("kernel") else 1, keepdims=True)
    scale = np.maximum(largest / 127, np.finfo(np.float16).tiny).astype(np.float16)
    steps = (tensor / scale).round().clip(-127, 127)
    return {path: steps.astype(np.int8), path + _SCALE: scale}


def write_weights(folder: Path, params: Mapping[str, Any], dtype: str) -> None:
    """With "int8", what is not a matrix is float16."""
    is_quantised, dtype = dtype == "int8", dtype.replace("int8", "float16")
    with np.errstate(over="ignore"):
        tensors = {path: np.asarray(value, dtype, order="C") for path, value in params.items()}
    for path, tensor in tensors.items():
        if fault := value_fault(path, tensor):
            is_overflow = not value_fault(path, np.asarray(params[path]))
            mend = "export without --half" if is_overflow else "use an earlier checkpoint"
            raise InputError(f"in {dtype}, {fault}; {mend}")
    if is_quantised:
        for path in [path for path, tensor in tensors.items() if tensor.ndim == 2]:
            tensors |= _quantised(path, np.asarray(params[path], np.float32, order="C"))
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(tensors))


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    with open_safetensors(folder / WEIGHTS) as tensors:
        weights = {path: tensor.read() for path, tensor in tensors.items()}
    for path in [path for path in weights if path + _SCALE in weights]:
        try:
            weights[path] = weights[path] * weights.pop(path + _SCALE).astype(np.float32)
        except ValueError as error:
            raise damaged(folder / WEIGHTS, error) from error
    return weights
