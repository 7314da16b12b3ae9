"""Keeps weights that were made ready for decoding, which takes a third of a command's start."""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from qdmr_jax.layers import program_keys, program_store
from qdmr_jax.layers.int8 import Quantized
from qdmr_jax.layers.params import Params

_FIELD = ":"  # between a path and a field of its `Quantized`


def checksum(arrays: Params) -> str:
    return program_keys.digest(
        [
            (path, array.shape, array.dtype, zlib.crc32(np.ascontiguousarray(array).data))
            for path, array in sorted(arrays.items())
        ]
    )


def stored_or_made(make: Callable[[], Params], *description: object) -> Params:
    """`make()`, or its result in an earlier process. The description must determine that."""
    key = program_keys.digest(program_keys.environment(jax.device_put(0).device), description)
    if arrays := _read(program_store.path_of(key)):
        return _joined(jax.device_put(arrays))
    arrays = _split(params := make())
    with contextlib.suppress(safetensors.SafetensorError), program_store.writing(key) as partial:
        safetensors.numpy.save_file(arrays, partial, {"checksum": checksum(arrays)})
    return params


def _read(path: Path) -> Params | None:
    """None unless the entry is whole."""
    faults = (OSError, safetensors.SafetensorError)
    with contextlib.suppress(*faults), safetensors.safe_open(path, "np") as file:
        program_store.mark_used(path)
        arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if file.metadata() == {"checksum": checksum(arrays)}:
            return arrays
    return None


def _split(params: Params) -> Params:
    arrays: Params = {}
    for path, value in params.items():
        if isinstance(value, Quantized):
            arrays |= {path + _FIELD + field: part for field, part in value._asdict().items()}
        else:
            arrays[path] = value
    return {name: np.asarray(array) for name, array in arrays.items() if array is not None}


def _joined(arrays: Params) -> Params:
    def value(path: str) -> Any:
        parts = (arrays.get(path + _FIELD + field) for field in Quantized._fields)
        return arrays[path] if path in arrays else Quantized._make(parts)

    return {path: value(path) for path in {name.partition(_FIELD)[0] for name in arrays}}
