"""HSP with a frozen BERT in place of GloVe. `names.py` has what this adds to the network.

As BERT is frozen, a run reads each question with it once, however many epochs there are.
"""

import collections
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from ml_collections import ConfigDict

from qdmr_jax.backbones.bert_checkpoint import is_bert
from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.layers.params import Params
from qdmr_jax.models.bert_family import BertArchitecture, BertFamily
from qdmr_jax.models.cwq_shared.vocabulary import (
    QUESTION,
    SPECIAL_WORDS,
    Sentence,
    check_length,
    count_vocabulary,
)
from qdmr_jax.models.hsp.config import PretrainedConfig
from qdmr_jax.models.hsp.decoding import Chain, HspDecoder
from qdmr_jax.models.hsp.examples import HspBatches
from qdmr_jax.models.hsp.family import HspModel
from qdmr_jax.models.hsp.names import NAME_VECTORS
from qdmr_jax.models.hsp.word_vectors import WordVectors, random_bert, sentence_pieces
from qdmr_jax.options import Options
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.literals import literal_words
from qdmr_jax.tasks.cwq.representations import DR


class _Encoded(NamedTuple):
    sentences: list[Sentence]
    question: list[str]


def _vocabulary(options: ConfigDict, examples: Sequence[CwqExample]) -> tuple[str, ...]:
    """Leaves out a rare token that its questions offer, so that the model learns to copy such."""
    counts: collections.Counter[str] = collections.Counter()
    for example in examples:
        offered = literal_words(example.question.lower()) if options.copy else ()
        for token in f"{example.sr} {example.lf}".split():
            counts[token] += 1 if token in offered else options.min_word_count

    def is_kept(word: str) -> bool:
        if word in counts:
            return counts[word] >= options.min_word_count
        return word in SPECIAL_WORDS or DR in options.stages  # only DR is written in English

    return tuple(filter(is_kept, count_vocabulary(examples, options.min_word_count)))


@dataclasses.dataclass(frozen=True)
class PretrainedHspModel(HspModel, BertFamily):
    KIND = "hsp_pretrained"
    OPTIONS: ClassVar[Options] = {
        **{key: option for key, option in HspModel.OPTIONS.items() if "glove" not in key},
        **{key: BertFamily.OPTIONS[key] for key in ("model.backbone", "model.revision")},
    }
    ARCHITECTURE: ClassVar[Any] = PretrainedConfig

    config: PretrainedConfig

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[CwqExample]) -> Self:
        words = _vocabulary(config.model, examples)
        questions = (example.question for example in examples)
        parts = cls.new_parts(config, questions, vocabulary_size=len(words))
        return cls(*parts, words, stage_noise=config.train.stage_noise)

    def _bert(self) -> Params:
        weights = {path: value for path, value in self.all_params() if is_bert(path)}
        return weights or random_bert(self.config.bert)

    def word_vectors(self, dtype: str, weights: Params | None = None) -> WordVectors:
        config = BertArchitecture(bert=self.config.bert, dtype=dtype)
        return WordVectors(config, weights or self._bert(), self.tokenizer)

    def random_params(self, seed: int) -> Params:  # type: ignore[override]
        return super().random_params(seed) | random_bert(self.config.bert)

    def initial_params(self, config: ConfigDict) -> Params:
        bert = self._bert()
        names = self.word_vectors(self.config.dtype, bert).of_names(self.words)
        return super().random_params(config.seed) | bert | {NAME_VECTORS: names}

    def is_frozen(self, path: str) -> bool:
        """A BERT of random weights gets no gradient either, but it must be stored."""
        return bool(self.backbone and is_bert(path))

    def question_words(self, question: str) -> list[str]:
        check_length(QUESTION, words := literal_words(question))
        sentence_pieces(self.tokenizer, self.config.bert, words)  # BERT has a limit of its own
        return words

    def encode(self, example: CwqExample) -> Any:
        return _Encoded(super().encode(example), self.question_words(example.question))

    def batches(self, encoded: Sequence[Any], plan: Plan) -> Batches:
        found = self.word_vectors(self.config.dtype).of_sentences([one.question for one in encoded])
        vectors = [words.astype(np.float16) for words in found]
        return HspBatches([one.sentences for one in encoded], plan, self.stage_noise, vectors)

    def decoder(self, dtype: str) -> HspDecoder:
        return _PretrainedDecoder(self, self.word_vectors(dtype))

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        config, backbone, tokenizer = cls.stored_parts(description, folder)
        words = word_list(description["vocabulary"], "vocabulary", config.vocabulary_size)
        return cls(config, backbone, tokenizer, words)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return BertFamily.store_own_parts(self, folder, standalone) | {"vocabulary": self.words}


class _PretrainedDecoder(HspDecoder):
    def __init__(self, model: PretrainedHspModel, vectors: WordVectors) -> None:
        own = {path: value for path, value in model.params.items() if not is_bert(path)}
        config = dataclasses.replace(model.config, dtype=vectors.config.dtype)
        super().__init__(config, own, model.vocabulary)
        self._words, self._vectors = model.question_words, vectors

    def request(self, question: str) -> Chain:
        return Chain(question, (self._words(question),))

    def _prepared(self, requests: Sequence[Chain]) -> Sequence[Chain]:
        found = self._vectors.of_sentences([request.sequences[0] for request in requests])
        return [one._replace(vectors=words) for one, words in zip(requests, found, strict=True)]
