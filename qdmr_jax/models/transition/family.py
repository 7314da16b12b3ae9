"""The transition parser as it is stored. It has a tokenizer.json unless the Hub has that."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from tokenizers import Tokenizer

from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text
from qdmr_jax.models.base import TOKENIZER, Model
from qdmr_jax.models.calibration import Calibration
from qdmr_jax.models.transition.config import BartConfig, ModelConfig
from qdmr_jax.models.transition.params import Params, for_inference
from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.models.transition.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class TransitionModel(Model):
    """`params` leaves out the backbone's weights if they are unchanged."""

    KIND = "transition"
    ARCHITECTURE: ClassVar[type[ModelConfig]] = ModelConfig

    config: ModelConfig
    backbone: Backbone | None  # None for a model trained from random weights
    tokenizer: Tokenizer
    lexicon: tuple[str, ...] | None  # None for the full vocabulary

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        architecture, lexicon = description["architecture"], description["lexicon"]
        config = cls.ARCHITECTURE(**architecture | {"bart": BartConfig(**architecture["bart"])})
        backbone = description["backbone"] and Backbone(**description["backbone"])
        has_own = backbone is None or (folder / TOKENIZER).exists()
        tokenizer = read_tokenizer(folder / TOKENIZER if has_own else backbone.file(TOKENIZER))
        return cls(config, backbone, tokenizer, lexicon and tuple(lexicon))

    def _store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        if standalone or self.backbone is None:
            with atomic_text(folder / TOKENIZER) as file:
                file.write(self.tokenizer.to_str())
        backbone = self.backbone and dataclasses.asdict(self.backbone)
        return {"backbone": backbone, "lexicon": self.lexicon}

    def _params_to_store(self, standalone: bool) -> Params:
        return dict(self._all_params()) if standalone else self.params

    def _all_params(self) -> Any:
        if self.backbone and "bart/embedding" not in self.params:
            yield from self.backbone.weights()
        yield from self.params.items()

    @property
    def calibration(self) -> Calibration:
        return Calibration.from_scores(self.provenance.get("validation", {}))

    def codec_and_vocabulary(self) -> tuple[Codec, Vocabulary]:
        codec = Codec(self.tokenizer)
        return codec, Vocabulary(codec, self.lexicon)

    def for_inference(self, dtype: str) -> tuple[ModelConfig, Params]:
        """The same function with its adapters merged, and the configuration that runs it."""
        params = dict(
            for_inference(path, value, self.params, dtype)
            for path, value in self._all_params()
            if "/lora_" not in path
        )
        return dataclasses.replace(self.config, lora_rank=0, dropout=0.0, dtype=dtype), params


def read_tokenizer(path: Path) -> Tokenizer:
    try:
        return Tokenizer.from_buffer(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); restore it") from error
