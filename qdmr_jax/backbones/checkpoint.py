"""The files of a checkpoint in the transformers format, whatever its architecture."""

import contextlib
import dataclasses
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from qdmr_jax.backbones.torch_file import open_torch_file
from qdmr_jax.errors import InputError
from qdmr_jax.io.ahead import map_ahead
from qdmr_jax.io.damage import damaged
from qdmr_jax.io.hub import MissingFile, Repository, is_commit
from qdmr_jax.io.tensors import Shapes, StoredTensor, misfit, open_safetensors, value_fault

CONFIG = "config.json"
_INDEX = ".index.json"  # lists the shards
_SAFETENSORS, _PICKLE = "model.safetensors", "pytorch_model.bin"
_WEIGHTS = (_SAFETENSORS, _SAFETENSORS + _INDEX, _PICKLE, _PICKLE + _INDEX)  # the best first
_READ_AHEAD = 32  # tensors: about two layers

_Sizes = TypeVar("_Sizes")


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """`name` is a folder, or a repository on the Hugging Face Hub."""

    name: str
    revision: str | None = None

    @property
    def _repository(self) -> Repository | None:
        if Path(self.name).is_dir():
            return None
        if Path(self.name).is_absolute() or self.name.startswith((".", "~")):
            raise InputError(f"the backbone's folder {self.name} does not exist; put it there")
        return Repository(self.name, self.revision)

    @property
    def is_unchanging(self) -> bool:
        """Whether it is a commit on the Hub, and no folder that someone may edit."""
        return is_commit(self.revision) and self._repository is not None

    def file(self, filename: str) -> Path:
        if repository := self._repository:
            try:
                return repository.fetch(filename)
            except MissingFile as error:
                raise MissingFile(f"{error}; choose another backbone or revision") from error
        if not (path := Path(self.name, filename)).is_file():
            raise MissingFile(f"the backbone {self.name} lacks {filename}; save it there")
        return path

    def pinned(self) -> Self:
        """The same checkpoint, under a name that will always mean it."""
        if self._repository:
            return dataclasses.replace(self, revision=self.file(CONFIG).parent.name)
        return dataclasses.replace(self, name=str(Path(self.name).resolve()), revision=None)

    def sizes(self, defaults: _Sizes, supported: Mapping[str, Any], what: str) -> _Sizes:
        """Read without transformers, which is slow to import and warns if PyTorch is absent."""
        settings = _read_object(self.file(CONFIG))
        for key, value in supported.items():
            if settings.get(key, value) != value:
                raise InputError(
                    f"{self.name} is not {what}: its {key} is {settings[key]!r}; "
                    "choose another backbone"
                )
        try:
            return type(defaults)(
                **{key: settings.get(key, n) for key, n in vars(defaults).items()}
            )
        except ValueError as error:
            raise damaged(self.file(CONFIG), error) from error

    def tensors(
        self, rename: Callable[[str], str | None], shapes: Shapes
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Each tensor that `shapes` names, checked and in float32; a few at a time, to save memory.

        `rename` gives a stored name's path, or None to leave it out. A kernel is transposed.
        """
        with contextlib.ExitStack() as stack:
            found: dict[str, tuple[Path, StoredTensor]] = {}
            for file, opened in self._weight_files():
                for name, tensor in stack.enter_context(opened).items():
                    if path := rename(name):
                        found.setdefault(path, (file, tensor))  # tied tensors share a path
            stored = {
                path: tensor.shape[::-1] if path.endswith("kernel") else tensor.shape
                for path, (_, tensor) in found.items()
            }
            if fault := misfit(stored, shapes):
                raise InputError(
                    f"the weights of the backbone {self.name} do not fit its sizes: {fault}; "
                    "restore its files, or choose another backbone"
                )
            wanted = [path for path in found if path in shapes]
            yield from map_ahead(lambda path: _checked(path, *found[path]), wanted, _READ_AHEAD)

    def _weight_files(self) -> Iterator[tuple[Path, contextlib.AbstractContextManager[Any]]]:
        first = self._find_weights()
        if repository := self._repository:
            repository.prefetch(CONFIG)  # so that what a parse has fetched can train offline
        opener = open_safetensors if first.name.startswith(_SAFETENSORS) else open_torch_file
        files = map(self.file, _shards(first)) if first.name.endswith(_INDEX) else [first]
        return ((file, opener(file)) for file in files)

    def _find_weights(self) -> Path:
        if (repository := self._repository) and is_commit(self.revision):
            # Asking for a better format that the repository lacks would need the network.
            for path in filter(None, map(repository.cached, _WEIGHTS)):
                return path
        for filename in _WEIGHTS:
            with contextlib.suppress(MissingFile):
                return self.file(filename)
        raise InputError(
            f"the backbone {self.name} has neither {_SAFETENSORS} nor {_PICKLE}, whole or in "
            "shards; choose a checkpoint that has one"
        )


def _checked(path: str, file: Path, tensor: StoredTensor) -> tuple[str, np.ndarray]:
    if fault := value_fault(path, value := tensor.read()):
        raise damaged(file, fault)
    value = value.astype(np.float32, copy=False)
    return path, value.T if path.endswith("kernel") else value


def _read_object(path: Path) -> dict[str, Any]:
    try:
        return {**json.loads(path.read_bytes())}
    except (ValueError, TypeError, RecursionError) as error:
        raise damaged(path, error) from error


def _shards(index: Path) -> list[str]:
    places = _read_object(index).get("weight_map")
    names = list(places.values()) if isinstance(places, dict) else [None]
    if not all(isinstance(name, str) and re.fullmatch(r"\w[\w.-]*", name) for name in names):
        raise damaged(index, "its weight_map must name files beside it")
    return sorted(set(map(str, names)))
