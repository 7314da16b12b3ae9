"""The architectures, as frozen values that can be static arguments of `jit`."""

import dataclasses
from typing import ClassVar

INTERACTIONS = ("residual", "literal", "none")


@dataclasses.dataclass(frozen=True)
class BartConfig:
    """The backbone's sizes, under the names that transformers gives them."""

    vocab_size: int
    d_model: int
    encoder_layers: int
    decoder_layers: int
    encoder_attention_heads: int
    decoder_attention_heads: int
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    max_position_embeddings: int = 1024
    scale_embedding: bool = False


@dataclasses.dataclass(frozen=True)
class ModelConfig:
    bart: BartConfig
    interaction: str = "residual"
    pointer: bool = True
    lora_rank: int = 0
    dropout: float = 0.0
    dtype: str = "float32"  # of the operands of matrix products; all else is float32

    @property
    def width(self) -> int:
        return self.bart.d_model


@dataclasses.dataclass(frozen=True)
class BaselineConfig(ModelConfig):
    interaction: str = "none"
    pointer: bool = False
    end_token: int = 2  # `</s>`


@dataclasses.dataclass(frozen=True)
class HspConfig:
    stages: tuple[str, ...]
    vocabulary_size: int
    width: int
    layers: int
    heads: int
    ffn_width: int
    word_width: int
    pos_width: int  # 0 leaves parts of speech out
    copy: bool
    dropout: float = 0.0
    dtype: str = "float32"

    lora_rank: ClassVar[int] = 0  # it has no pretrained weights to adapt
