"""CopyNet over BERT, as a model family."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.batching.named import NamedPackedBatches
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.layers.params import Params, trains_in_int8, variables
from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.models.bert_family import BertFamily
from qdmr_jax.models.copynet.decoding import CopyNetDecoder, Request
from qdmr_jax.models.copynet.network import CopyNet, CopyNetConfig
from qdmr_jax.models.copynet.vocabulary import FIRST_WORD, Vocabulary, count_words
from qdmr_jax.options import POSITIVE, Option, Options
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.task import QdmrTask

ONE_WORD = dict.fromkeys(("pieces", "piece_words", "words", "target"), pack_sequences([[[0]]], 1))


@dataclasses.dataclass(frozen=True)
class CopyNetModel(BertFamily):
    KIND = "copynet"
    TASK = QdmrTask
    OPTIONS: ClassVar[Options] = {
        **BertFamily.OPTIONS,
        "model.embedding_width": Option(30, POSITIVE),
        "model.min_count": Option(1, POSITIVE),
    }
    ARCHITECTURE: ClassVar[type[CopyNetConfig]] = CopyNetConfig
    NETWORK: ClassVar[type[CopyNet]] = CopyNet

    words: tuple[str, ...]  # those that it can write without copying

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example], **sizes: int) -> Self:
        words = count_words((example.graph for example in examples), config.model.min_count)
        questions = (example.question for example in examples)
        parts = cls.new_parts(config, questions, vocabulary_size=FIRST_WORD + len(words), **sizes)
        return cls(*parts, words)

    def init_network(self, key: jax.Array) -> Any:
        return self.NETWORK(self.config).init(key, ONE_WORD)

    def vocabulary_items(self) -> Any:
        return super().vocabulary_items(), self.words

    def read(self, question: str) -> Request:
        words = tokenize(question)
        sequences = self.pieces(words) | {"words": self.vocabulary.entries(words, words)}
        return Request(question, words, sequences)

    def encode(self, example: Example) -> Any:
        _, words, sequences = self.read(example.question)
        return sequences | {"target": self.vocabulary.target(example.graph, words)}

    def batches(self, encoded: Sequence[Any], plan: Plan) -> Batches:
        return NamedPackedBatches(encoded, plan)

    def summed_loss(self, params: Params, batch: Any, options: ConfigDict) -> Array:
        network = self.NETWORK(self.config, trains_in_int8(options))
        loss: Any = network.apply(variables(params), batch, train=True)
        return loss

    def decoder(self, dtype: str) -> CopyNetDecoder:
        network, params = (
            self.NETWORK(self.config.for_inference(dtype)),
            self.inference_params(dtype),
        )
        calibration = Calibration.from_scores(self.provenance.get("validation", {}))
        read = dataclasses.replace(self, params={}).read  # so that it holds no second set
        return CopyNetDecoder(network, params, read, self.vocabulary, calibration)

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        config, backbone, tokenizer = cls.stored_parts(description, folder)
        words = word_list(description["words"], "words", config.vocabulary_size - FIRST_WORD)
        Calibration.from_scores(description["provenance"].get("validation", {}))  # or it raises
        return cls(config, backbone, tokenizer, words)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return super().store_own_parts(folder, standalone) | {"words": self.words}
