"""A model on disk: model.json, weights.safetensors and, unless the Hub has it, tokenizer.json."""

import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors
import safetensors.numpy
from tokenizers import Tokenizer

from qdmr_jax.data.output import atomic_text
from qdmr_jax.data.symbols import Codec
from qdmr_jax.data.vocabulary import Vocabulary
from qdmr_jax.errors import InputError
from qdmr_jax.models.config import BartConfig, ModelConfig
from qdmr_jax.models.params import Params, for_inference
from qdmr_jax.models.pretrained import Backbone

FORMAT_VERSION = 1
DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"
TOKENIZER = "tokenizer.json"


@dataclasses.dataclass(frozen=True)
class Model:
    """A parser as it is stored. `params` leaves out the backbone's weights if unchanged."""

    config: ModelConfig
    backbone: Backbone | None  # None for a model trained from random weights
    tokenizer: Tokenizer
    lexicon: tuple[str, ...] | None  # None for the full vocabulary
    provenance: dict[str, Any]
    params: Params = dataclasses.field(default_factory=dict)

    def codec_and_vocabulary(self) -> tuple[Codec, Vocabulary]:
        codec = Codec(self.tokenizer)
        return codec, Vocabulary(codec, self.lexicon)

    def _all_params(self) -> Any:
        if self.backbone and "bart/embedding" not in self.params:
            yield from self.backbone.weights()
        yield from self.params.items()

    def for_inference(self, dtype: str) -> tuple[ModelConfig, Params]:
        """The same function with its adapters merged, and the configuration that runs it."""
        params = dict(
            for_inference(path, value, self.params, dtype)
            for path, value in self._all_params()
            if "/lora_" not in path
        )
        return dataclasses.replace(self.config, lora_rank=0, dropout=0.0, dtype=dtype), params

    def describe(self, folder: Path, standalone: bool = False) -> None:
        """Writes all but the weights. The description comes last, so it vouches for the rest."""
        if standalone or self.backbone is None:
            with atomic_text(folder / TOKENIZER) as file:
                file.write(self.tokenizer.to_str())
        architecture = dataclasses.asdict(self.config)
        del architecture["dtype"], architecture["dropout"]  # these belong to a run
        description = {
            "format_version": FORMAT_VERSION,
            "kind": "transition",
            "architecture": architecture,
            "backbone": self.backbone and dataclasses.asdict(self.backbone),
            "provenance": self.provenance,
            "lexicon": self.lexicon,
        }
        with atomic_text(folder / DESCRIPTION) as file:
            file.write(json.dumps(description, indent=2, ensure_ascii=False) + "\n")

    def save(self, folder: Path, standalone: bool = False, dtype: str = "float32") -> None:
        """Writes a new model folder, whole or not at all."""
        check_vacant(folder)
        params = dict(self._all_params()) if standalone else self.params
        tensors = {path: np.ascontiguousarray(value, dtype) for path, value in params.items()}
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
            (partial := Path(scratch, "model")).mkdir()
            (partial / WEIGHTS).write_bytes(safetensors.numpy.save(tensors))
            self.describe(partial, standalone)
            partial.replace(folder)

    @classmethod
    def from_description(cls, folder: Path) -> Self:
        """The model of a model folder or a workdir, without its weights."""
        path = folder / DESCRIPTION
        if not path.is_file():
            raise InputError(f"{folder} has no {DESCRIPTION}; name a model folder or a workdir")
        try:
            description = json.loads(path.read_bytes())
            if (
                description["format_version"] > FORMAT_VERSION
                or description["kind"] != "transition"
            ):
                raise InputError(f"{folder} was written by a newer qdmr-jax; upgrade to open it")
            architecture, lexicon = description["architecture"], description["lexicon"]
            config = ModelConfig(**architecture | {"bart": BartConfig(**architecture["bart"])})
            backbone = description["backbone"] and Backbone(**description["backbone"])
            provenance = description["provenance"]
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error!r}); export the model again") from error
        has_own = backbone is None or (folder / TOKENIZER).exists()
        tokenizer = read_tokenizer(folder / TOKENIZER if has_own else backbone.file(TOKENIZER))
        return cls(config, backbone, tokenizer, lexicon and tuple(lexicon), provenance)


def check_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; remove it or choose another folder")


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_buffer(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); restore it") from error


def read_weights(folder: Path) -> Params:
    try:
        return safetensors.numpy.load_file(folder / WEIGHTS)
    except safetensors.SafetensorError as error:
        raise InputError(f"{folder / WEIGHTS} is damaged ({error}); export it again") from error
