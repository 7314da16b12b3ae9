"""Plain BART's architecture."""

import dataclasses

from qdmr_jax.models.transition.config import ModelConfig


@dataclasses.dataclass(frozen=True)
class BaselineConfig(ModelConfig):
    interaction: str = "none"
    pointer: bool = False
    end_token: int = 2  # `</s>`
