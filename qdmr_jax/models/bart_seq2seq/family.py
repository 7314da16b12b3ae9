"""The sequence-to-sequence baseline, as it is stored and as it parses."""

import dataclasses

from qdmr_jax.errors import InputError
from qdmr_jax.models.transition.config import BaselineConfig
from qdmr_jax.models.transition.decoding import TransitionEngine
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.models.transition.requests import Request
from qdmr_jax.models.transition.symbols import Codec, TextCodec
from qdmr_jax.models.transition.vocabulary import Vocabulary
from qdmr_jax.tasks.qdmr.graph import Graph

_SPARE_SYMBOLS = 144  # as text, a graph has more tokens: each "return", and each "#"


@dataclasses.dataclass(frozen=True)
class BaselineModel(TransitionModel):
    KIND = "seq2seq"
    ARCHITECTURE = BaselineConfig

    def codec_and_vocabulary(self) -> tuple[Codec, Vocabulary]:
        codec = TextCodec(self.tokenizer)
        return codec, Vocabulary(codec, lexicon=None)


class BaselineEngine(TransitionEngine):
    def request(
        self, question: str, given: Graph | None = None, may_continue: bool = True
    ) -> Request:
        if given and may_continue:
            raise InputError("plain BART writes text, not actions, so it takes no prefix")
        return super().request(question, given, may_continue)._replace(spare_symbols=_SPARE_SYMBOLS)
