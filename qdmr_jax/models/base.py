"""A model on disk: model.json, weights.safetensors, and whatever else its kind needs."""

import abc
import dataclasses
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import safetensors
import safetensors.numpy

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text
from qdmr_jax.models.transition.params import Params

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"


@dataclasses.dataclass(frozen=True)
class Model(abc.ABC):
    """A parser as it is stored."""

    KIND: ClassVar[str]

    config: Any  # the architecture, a dataclass
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict, kw_only=True)
    params: Params = dataclasses.field(default_factory=dict, kw_only=True)

    @classmethod
    @abc.abstractmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        """The model, without its weights."""

    @abc.abstractmethod
    def _store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        """Writes this kind's own files, and returns its own entries of the description."""

    def _params_to_store(self, standalone: bool) -> Params:
        return self.params

    def describe(self, folder: Path, standalone: bool = False) -> None:
        """Writes all but the weights. The description comes last, so it vouches for the rest."""
        architecture = dataclasses.asdict(self.config)
        del architecture["dtype"], architecture["dropout"]  # these belong to a run
        description = {
            "format_version": FORMAT_VERSION,
            "kind": self.KIND,
            "architecture": architecture,
            "provenance": self.provenance,
            **self._store_own_parts(folder, standalone),
        }
        with atomic_text(folder / DESCRIPTION) as file:
            file.write(json.dumps(description, indent=2, ensure_ascii=False) + "\n")

    def save(self, folder: Path, standalone: bool = False, dtype: str = "float32") -> None:
        """Writes a new model folder, whole or not at all."""
        check_vacant(folder)
        params = self._params_to_store(standalone)
        tensors = {path: np.ascontiguousarray(value, dtype) for path, value in params.items()}
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            (partial := Path(scratch, "model")).mkdir()
            (partial / WEIGHTS).write_bytes(safetensors.numpy.save(tensors))
            self.describe(partial, standalone)
            partial.replace(folder)


def read_description(folder: Path, kinds: Mapping[str, type[Model]]) -> Model:
    """The model of a model folder or a workdir, without its weights."""
    path = folder / DESCRIPTION
    if not path.is_file():
        raise InputError(f"{folder} has no {DESCRIPTION}; name a model folder or a workdir")
    try:
        description = json.loads(path.read_bytes())
        if description["format_version"] > FORMAT_VERSION or description["kind"] not in kinds:
            raise InputError(f"{folder} was written by a newer qdmr-jax; upgrade to open it")
        model = kinds[description["kind"]].from_description(description, folder)
        return dataclasses.replace(model, provenance=description["provenance"])
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error!r}); export the model again") from error


def check_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; remove it or choose another folder")


def read_weights(folder: Path) -> Params:
    try:
        return safetensors.numpy.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError as error:
        raise InputError(f"{folder / WEIGHTS} is damaged ({error}); export it again") from error
