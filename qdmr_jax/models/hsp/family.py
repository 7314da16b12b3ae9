"""HSP as it is stored."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from qdmr_jax.models.base import Model
from qdmr_jax.models.hsp.vocabulary import HspVocabulary
from qdmr_jax.models.transition.config import HspConfig


@dataclasses.dataclass(frozen=True)
class HspModel(Model):
    KIND = "hsp"

    config: HspConfig
    words: tuple[str, ...]

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        architecture = description["architecture"]
        config = HspConfig(**architecture | {"stages": tuple(architecture["stages"])})
        return cls(config, tuple(description["vocabulary"]))

    def _store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return {"vocabulary": self.words}

    def vocabulary(self) -> HspVocabulary:
        return HspVocabulary(self.words, self.config.pos_width > 0, self.config.copy)
