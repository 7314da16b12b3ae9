"""HSP's architecture."""

import dataclasses
from collections.abc import Sequence
from typing import ClassVar

from qdmr_jax.tasks.cwq.representations import DR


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


def copied_sequence(stages: Sequence[str], stage: int) -> int:
    """Which sequence a stage copies from: 0 is the question, and 1 what the first stage wrote.

    It is the latest, except that sub-questions take their names from the question: SR has none.
    """
    return 0 if stages[stage] == DR else stage
