"""Reads the tensors that `torch.save` wrote, in its zip or its legacy format, without PyTorch.

The file is a pickle, which could name any function. Only a table of tensors is let through.
"""

import collections
import contextlib
import functools
import os
import pickle
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.io.damage import damaged, one_line
from qdmr_jax.io.tensors import StoredTensor

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_TYPES = {
    "FloatStorage": np.float32,
    "HalfStorage": np.float16,
    "BFloat16Storage": ml_dtypes.bfloat16,
    "DoubleStorage": np.float64,
    "LongStorage": np.int64,
    "IntStorage": np.int32,
    "ShortStorage": np.int16,
    "CharStorage": np.int8,
    "ByteStorage": np.uint8,
    "BoolStorage": np.bool_,
}

_ReadStorage = Callable[[str], bytes]


class _View(NamedTuple):
    """A tensor: a part of a storage, counted in elements."""

    storage: tuple[str, str]  # its key, and its type's name
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Refused(Exception):
    pass


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.storage_types: dict[str, str] = {}

    def find_class(self, module: str, name: str) -> Any:
        """A pickle can set attributes on what it is given, so it gets nothing that is shared."""
        match module, name:
            case "collections", "OrderedDict":
                return lambda *items: collections.OrderedDict(*items)
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _View(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch", _ if name in _TYPES:
                return name
        raise _Refused(f"{module}.{name}")

    def persistent_load(self, reference: Any) -> tuple[str, str]:
        _, kind, key, _device, _size, *view = reference
        if any(view):
            raise ValueError("it has views of storages, which only early versions wrote")
        self.storage_types[key] = kind
        return key, kind


def _open_zip(file: IO[bytes]) -> tuple[Any, _ReadStorage]:
    archive = zipfile.ZipFile(file)
    root = archive.namelist()[0].partition("/")[0]
    if (order := f"{root}/byteorder") in archive.namelist() and archive.read(order) != b"little":
        raise ValueError("it is big-endian")
    with archive.open(f"{root}/data.pkl") as pickled:
        return _Unpickler(pickled).load(), lambda key: archive.read(f"{root}/data/{key}")


def _open_legacy(file: IO[bytes]) -> tuple[Any, _ReadStorage]:
    """Five pickles, and then each storage after its length."""
    magic, _version, _system = (_Unpickler(file).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("PyTorch did not write it")
    table = (unpickler := _Unpickler(file)).load()
    spans = {}
    for key in _Unpickler(file).load():
        item_size = np.dtype(_TYPES[unpickler.storage_types[key]]).itemsize
        size = int.from_bytes(file.read(8), "little") * item_size
        spans[key] = file.tell(), size
        if file.seek(size, os.SEEK_CUR) > os.fstat(file.fileno()).st_size:
            raise ValueError("it ends early")

    def read_storage(key: str) -> bytes:
        start, size = spans[key]
        file.seek(start)
        return file.read(size)

    return table, read_storage


@contextlib.contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    try:
        yield
    except _Refused as error:
        raise InputError(
            f"{path} holds more than tensors ({one_line(error)}), and is not safe to open; "
            "use a copy in the safetensors format"
        ) from None
    except Exception as error:  # a damaged pickle can raise anything
        raise damaged(path, error) from error


@contextlib.contextmanager
def open_torch_file(path: Path) -> Iterator[dict[str, StoredTensor]]:
    def read(view: _View) -> np.ndarray:
        with _blamed_on(path):
            key, kind = view.storage
            dtype = np.dtype(_TYPES[kind])
            strides = [stride * dtype.itemsize for stride in view.strides]
            # NumPy refuses a view that reaches outside its buffer.
            return np.ndarray(
                view.shape, dtype, read_storage(key), view.offset * dtype.itemsize, strides
            )

    with path.open("rb") as file:
        with _blamed_on(path):
            is_zip = file.peek(2).startswith(b"PK")
            table, read_storage = _open_zip(file) if is_zip else _open_legacy(file)
            tensors = {
                str(name): StoredTensor(tuple(view.shape), functools.partial(read, view))
                for name, view in table.items()
                if isinstance(view, _View)
            }
        yield tensors
