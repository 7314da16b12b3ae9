"""The architecture, as a frozen value that can be a static argument of `jit`."""

import dataclasses
from typing import ClassVar

from qdmr_jax.backbones.bart import BartConfig

INTERACTIONS = ("residual", "literal", "none")


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    is_light: ClassVar[bool] = False  # see `batch_shape`

    bart: BartConfig
    interaction: str = "residual"
    pointer: bool = True
    lora_rank: int = 0
    dropout: float = 0.0
    dtype: str = "float32"  # of the operands of matrix products; all else is float32

    @property
    def width(self) -> int:
        return self.bart.d_model
