"""The architecture, as frozen values that can be static arguments of `jit`."""

import dataclasses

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
