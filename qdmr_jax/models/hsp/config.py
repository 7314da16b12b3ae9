"""HSP's architecture."""

import dataclasses
from typing import ClassVar

from qdmr_jax.backbones.bert import BertConfig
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "stages", tuple(self.stages))  # JSON gives a list

    @property
    def vector_width(self) -> int:
        """That of the pretrained vectors of a question's words; 0 if there are none."""
        return 0

    def copied_sequence(self, stage: int) -> int:
        """Which sequence a stage copies from: 0 is the question, and 1 what the first stage wrote.

        It is the latest, except that sub-questions take their names from the question: SR has none.
        """
        return 0 if self.stages[stage] == DR else stage


@dataclasses.dataclass(frozen=True, kw_only=True)
class PretrainedConfig(HspConfig):
    bert: BertConfig

    @property
    def vector_width(self) -> int:
        return 2 * self.bert.hidden_size

    def copied_sequence(self, stage: int) -> int:
        """Always the question, which alone has a query's numbers and dates."""
        return 0
