"""Names for stored programs. A stale one would be a silent wrong result, so they cover much."""

import dataclasses
import functools
import hashlib
import os
import platform
import sys
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import flax
import jax
import jaxlib
import ml_dtypes
import numpy as np

from qdmr_jax.layers import backend

_PACKAGE = __name__.partition(".")[0]
_SCALARS = (type(None), bool, int, float, str, bytes)
_FLAG_PREFIXES = ("XLA_", "FLAX_", "LIBTPU_")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def source_digest(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*.py") if path.is_file())
    return digest([hashlib.sha256(path.read_bytes()).digest() for path in files])


SOURCE = source_digest(Path(__file__).parent.parent)  # now, since it may be edited while we run


def environment(device: jax.Device) -> str:
    """All but the program itself that decides what is compiled, and where it can run."""
    return digest(
        sys.version,
        [library.__version__ for library in (jax, jaxlib, flax, ml_dtypes, np)],
        (device.id, device.device_kind, device.client.platform_version),
        getattr(device, "compute_capability", None),
        backend.processor(),  # machines that share a home folder need not share instructions
        backend.cores(),
        platform.platform(),
        backend.current(),
        sorted(item for item in os.environ.items() if item[0].startswith(_FLAG_PREFIXES)),
        sorted(item for item in jax.config.values.items() if "cache" not in item[0]),
    )


def code(function: Any, static: tuple[Any, ...]) -> str | None:
    """Stands for what tracing `function` would run, or None if some of that is not our own.

    The files are not enough, since a program may patch what it has imported. So this also reads
    the functions and constants, as they are now, of each module that `function` can reach.
    """
    if not (_is_own(function.__module__) and _is_own_data(static)):
        return None
    names, seen, waiting = [], {}, [function, static]
    while waiting:
        value = waiting.pop()
        if not _is_known(_home(value)):
            return None
        names.append(_name(value))
        if not isinstance(value, _SCALARS) and id(value) not in seen:
            seen[id(value)] = value  # held, so that its id is not used again
            waiting.extend(_parts(value))
    return digest(SOURCE, static, names)


def _is_own(module: str) -> bool:
    return module.partition(".")[0] == _PACKAGE


def _is_own_data(value: Any) -> bool:
    """Whether it is made of scalars and this package's classes, so that its repr tells all."""
    if type(value) in _SCALARS:
        return True
    if type(value) is not tuple and not _is_own(type(value).__module__):
        return False
    if dataclasses.is_dataclass(value):
        return all(_is_own_data(getattr(value, field.name)) for field in dataclasses.fields(value))
    return isinstance(value, tuple) and all(map(_is_own_data, value))


def _is_known(module: str) -> bool:
    """Whether it is ours or an installed library's, and not a script's, a notebook's or a mock."""
    top = module.partition(".")[0]
    if top in ("__main__", "unittest"):
        return False
    file = getattr(sys.modules.get(top), "__file__", None) or ""
    return top == _PACKAGE or top in sys.stdlib_module_names or "-packages" + os.sep in file


def _home(value: Any) -> str:
    """The module that defines it. A function's `__module__` may be copied from what it wraps."""
    if isinstance(value, types.ModuleType):
        return value.__name__
    if isinstance(value, types.FunctionType):
        return value.__globals__.get("__name__", "")
    return (value if isinstance(value, type) else type(value)).__module__


def _name(value: Any) -> str:
    if isinstance(value, _SCALARS):
        return repr(value)
    return f"{_home(value)}.{getattr(value, '__name__', type(value).__name__)}"


def _members(namespace: Any) -> Iterator[Any]:
    for name, member in sorted(vars(namespace).items()):
        if name == "__call__" or not name.startswith("__"):
            yield from (name, member)


def _parts(value: Any) -> Iterable[Any]:
    """What its behaviour depends on. A library's own insides are covered by its version."""
    is_own = _is_own(_home(value))
    match value:
        case types.ModuleType() if is_own and not hasattr(value, "__path__"):
            return _members(value)
        case type() if is_own:
            return sys.modules[value.__module__], *value.__bases__, *_members(value)
        case types.FunctionType() if is_own:
            module, wrapped = sys.modules[_home(value)], getattr(value, "__wrapped__", None)
            return module, value.__code__, value.__defaults__, wrapped
        case types.CodeType():
            return value.co_code, *value.co_names, *value.co_consts
        case functools.partial():
            return value.func, *value.args, *value.keywords.items()
        case property():
            return (value.fget,)
        case tuple():
            return type(value), *value
        case types.ModuleType() | type():
            return ()
        case _ if is_own and dataclasses.is_dataclass(value):
            return type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))
    return (getattr(value, "__wrapped__", None),)
