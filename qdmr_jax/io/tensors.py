"""Reads safetensors files, and checks tensors against the shapes that a model needs."""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import safetensors

from qdmr_jax.io.damage import damaged, one_line

Shapes = Mapping[str, tuple[int, ...]]

_FLOATS = (np.float32, np.float16, ml_dtypes.bfloat16, np.float64)
# These start away from zero, so one that is all zeros is a part of a file that was never written.
_NEVER_ZERO = ("norm/scale", "/lora_down")


class StoredTensor(NamedTuple):
    """A tensor in a file that is still open."""

    shape: tuple[int, ...]
    read: Callable[[], np.ndarray]


@contextlib.contextmanager
def open_safetensors(path: Path) -> Iterator[dict[str, StoredTensor]]:
    def read(name: str) -> np.ndarray:
        try:
            return file.get_tensor(name)
        except (safetensors.SafetensorError, TypeError, AttributeError) as error:  # a type's lack
            raise damaged(path, f"{name} cannot be read as floats: {error}") from error

    try:
        file = safetensors.safe_open(path, "np")
    except (safetensors.SafetensorError, FileNotFoundError) as error:
        raise damaged(path, error) from error
    with file:
        yield {
            name: StoredTensor(
                tuple(file.get_slice(name).get_shape()), functools.partial(read, name)
            )
            for name in file.offset_keys()
        }


def misfit(found: Shapes, wanted: Shapes) -> str | None:
    """The first way in which these tensors are not the wanted ones."""
    if missing := wanted.keys() - found.keys():
        return f"there is no tensor {_some(missing)}"
    # Checkpoints that came from fairseq have a version number among their tensors.
    if unused := [name for name in found.keys() - wanted.keys() if not name.endswith("/version")]:
        return f"there is no place for the tensor {_some(unused)}"
    for name, shape in wanted.items():
        if found[name] != shape:
            return one_line(f"{name} has the shape {found[name]}, not {shape}")
    return None


def _some(names: Collection[str]) -> str:
    return one_line(min(names)) + (f", nor {len(names) - 1} more" if len(names) > 1 else "")


def value_fault(name: str, tensor: np.ndarray) -> str | None:
    if tensor.dtype not in _FLOATS:
        return one_line(f"{name} holds {tensor.dtype}, not floats")
    if not np.isfinite(tensor).all():
        return one_line(f"{name} holds NaN or infinity")
    if name.endswith(_NEVER_ZERO) and not tensor.any():
        return one_line(f"{name} is all zeros")
    return None
