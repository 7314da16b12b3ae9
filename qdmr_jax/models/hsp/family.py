"""HSP, as a model family."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.errors import InputError
from qdmr_jax.io.glove import read_glove
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.layers.params import Params, flat_params, variables
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.cwq_shared.vocabulary import (
    EOS,
    QUESTION,
    CwqVocabulary,
    Sentence,
    count_vocabulary,
    question_words,
    stage_words,
)
from qdmr_jax.models.hsp.config import HspConfig
from qdmr_jax.models.hsp.decoding import HspDecoder
from qdmr_jax.models.hsp.examples import HspBatches, StageBatch, pack_stages
from qdmr_jax.models.hsp.network import WORD_EMBEDDING, Hsp, summed_loss
from qdmr_jax.options import BELOW_ONE, NOT_NEGATIVE, POSITIVE, Option, Options, Rule, between
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import DR, LF, SR
from qdmr_jax.tasks.cwq.task import CwqTask

logger = logging.getLogger(__name__)

_SIZES = {"width": 300, "layers": 6, "heads": 6, "ffn_width": 1200, "word_width": 300}


def _is_chain(stages: Sequence[str]) -> bool:
    *earlier, last = stages or [""]
    return len(set(stages)) == len(stages) and set(earlier) <= {DR, SR} and last in (DR, LF)


_CHAIN = Rule(_is_chain, "dr, sr or both and then lf; lf alone; or sr,dr or dr alone")


@dataclasses.dataclass(frozen=True)
class HspModel(ModelFamily):
    KIND = "hsp"
    TASK = CwqTask
    OPTIONS: ClassVar[Options] = {
        "data.glove": Option(None, or_none=str),
        "model.stages": Option((DR, SR, LF), _CHAIN),
        **{f"model.{name}": Option(size, POSITIVE) for name, size in _SIZES.items()},
        "model.pos_width": Option(30, NOT_NEGATIVE),
        "model.glove": Option(True),
        "model.copy": Option(True),
        "model.min_word_count": Option(5, POSITIVE),
        "train.label_smoothing": Option(0.1, BELOW_ONE),
        "train.loss_weights.dr": Option(0.3, NOT_NEGATIVE),
        "train.loss_weights.sr": Option(0.1, NOT_NEGATIVE),
        "train.stage_noise": Option(0.0, between(0, 1)),
    }

    config: HspConfig
    words: tuple[str, ...]
    stage_noise: float = dataclasses.field(default=0.0, kw_only=True)  # it belongs to a run

    @functools.cached_property
    def vocabulary(self) -> CwqVocabulary:
        return CwqVocabulary(self.words, self.config.pos_width > 0, self.config.copy)

    @classmethod
    def check_config(cls, config: ConfigDict) -> None:
        if config.model.width % config.model.heads:
            raise InputError(
                f"--config.model.width is {config.model.width}; "
                f"it must be a multiple of model.heads, {config.model.heads}"
            )

    @classmethod
    def written(cls, config: ConfigDict) -> tuple[str, ...]:
        return tuple(config.model.stages)

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[CwqExample]) -> Self:
        options = config.model
        if options.glove and (glove := config.data.glove) and not Path(glove).expanduser().exists():
            raise InputError(f"cannot read {glove}, which does not exist; mend data.glove")
        words = count_vocabulary(examples, options.min_word_count)
        chosen = {key: options[key] for key in (*_SIZES, "pos_width", "copy", "dropout")}
        dtype = operand_type(options.precision)
        architecture = HspConfig(options.stages, len(words), **chosen, dtype=dtype)
        return cls(architecture, words, stage_noise=config.train.stage_noise)

    def init_network(self, key: jax.Array) -> Any:
        sequences = 1 + len(self.config.stages)
        batch = pack_stages([[[Sentence([EOS], [0], [EOS], [EOS])] * sequences]], [1] * sequences)
        if width := self.config.vector_width:
            question = batch[0].source._replace(vectors=np.zeros((1, 1, width), np.float32))
            batch[0] = batch[0]._replace(source=question)
        return Hsp(self.config).init(key, batch)

    def random_params(self, seed: int) -> Params:
        return flat_params(jax.jit(lambda key: self.init_network(key))(jax.random.key(seed)))

    def initial_params(self, config: ConfigDict) -> Params:
        if not (config.model.glove and config.data.glove):
            if config.model.glove:
                logger.info(
                    "No GloVe file was given (--config.data.glove), so words start at random"
                )
            return self.random_params(config.seed)
        path, rows = (
            Path(config.data.glove).expanduser(),
            {word: at for at, word in enumerate(self.words)},
        )
        found = read_glove(path, rows, self.config.word_width)
        logger.info("GloVe has %d of the vocabulary's %d words", len(found), len(rows))
        params = self.random_params(config.seed)
        table, vectors = np.array(params[WORD_EMBEDDING]), np.stack(list(found.values()))
        # GloVe's spread is far wider than that of the random rows beside it.
        table[[rows[word] for word in found]] = vectors * table.std() / vectors.std()
        return params | {WORD_EMBEDDING: table}

    def vocabulary_items(self) -> tuple[str, ...]:
        return self.words

    def question_words(self, question: str) -> list[str]:
        """Raises InputError for a question that is refused."""
        return question_words(question)

    def encode(self, example: CwqExample) -> list[Sentence]:
        sequences = [self.question_words(example.question)]
        sentences = [self.vocabulary.encode(QUESTION, sequences[0])]
        for index, stage in enumerate(self.config.stages):
            words = stage_words(example, stage)
            source = sequences[self.config.copied_sequence(index)]
            sentences.append(self.vocabulary.encode(stage, words, source))
            sequences.append(words)
        return sentences

    def batches(self, encoded: Sequence[Sequence[Sentence]], plan: Plan) -> Batches:
        return HspBatches(encoded, plan, self.stage_noise)

    def summed_loss(self, params: Params, batch: list[StageBatch], options: ConfigDict) -> Array:
        next_words: Any = Hsp(self.config).apply(variables(params), batch, train=True)
        weights = [*(options.loss_weights[stage] for stage in self.config.stages[:-1]), 1.0]
        return summed_loss(next_words, batch, weights, options.label_smoothing)

    def decoder(self, dtype: str) -> HspDecoder:
        return HspDecoder(
            dataclasses.replace(self.config, dtype=dtype), self.params, self.vocabulary
        )

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        config = HspConfig(**description["architecture"])
        return cls(
            config, word_list(description["vocabulary"], "vocabulary", config.vocabulary_size)
        )

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return {"vocabulary": self.words}
