"""The sequence-to-sequence baseline, as a model family. It shares the parser's search and cache."""

import dataclasses
from collections.abc import Sequence
from typing import Self

from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.models.bart_seq2seq.config import BaselineConfig
from qdmr_jax.models.bart_seq2seq.network import Baseline
from qdmr_jax.models.bart_seq2seq.symbols import TextCodec
from qdmr_jax.models.decoder import Decoder
from qdmr_jax.models.transition.decoding import TransitionDecoder
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.models.transition.requests import Request
from qdmr_jax.options import Option
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph

_SPARE_SYMBOLS = 144  # as text, a graph has more tokens: each "return", and each "#"
_PLAIN = {"model.interaction": "none", "model.pointer": False, "model.full_vocabulary": True}


class BaselineDecoder(TransitionDecoder):
    NAME = "plain BART, which writes text,"
    parse_from, explain = Decoder.parse_from, Decoder.explain

    def request(
        self, question: str, given: Graph | None = None, may_continue: bool = True
    ) -> Request:
        return super().request(question, given, may_continue)._replace(spare_symbols=_SPARE_SYMBOLS)


@dataclasses.dataclass(frozen=True)
class BaselineModel(TransitionModel):
    KIND = "seq2seq"
    OPTIONS = dict(TransitionModel.OPTIONS) | {key: Option(value) for key, value in _PLAIN.items()}
    ARCHITECTURE = BaselineConfig
    NETWORK = Baseline
    CODEC = TextCodec
    DECODER = BaselineDecoder

    config: BaselineConfig

    @classmethod
    def check_config(cls, config: ConfigDict) -> None:
        for key, value in _PLAIN.items():
            if (given := config[key]) != value:
                raise InputError(f"--config.{key} is {given}; for plain BART it must be {value}")

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example]) -> Self:
        model = super().untrained(config, examples)
        architecture = dataclasses.replace(model.config, end_token=model.codec.end_token)
        return dataclasses.replace(model, config=architecture)
