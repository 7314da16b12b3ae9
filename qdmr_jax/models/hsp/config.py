"""HSP's architecture."""

import dataclasses
from typing import ClassVar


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
