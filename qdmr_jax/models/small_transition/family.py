"""The small transition parser, as a model family."""

import dataclasses
import functools
import operator
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import jax
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.bert_checkpoint import BertCheckpoint
from qdmr_jax.backbones.choice import choose_bert
from qdmr_jax.layers.params import Params
from qdmr_jax.models.small_transition.network import SmallConfig, SmallDecider
from qdmr_jax.models.small_transition.params import EMBEDDING, ready_to_copy
from qdmr_jax.models.small_transition.symbols import LEVEL_TOKENS, PieceCodec
from qdmr_jax.models.small_transition.task import BothLevelsTask
from qdmr_jax.models.transition.config import INTERACTIONS
from qdmr_jax.models.transition.examples import Batch, EncodedExample
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.options import POSITIVE, Option, Rule, one_of
from qdmr_jax.tasks.qdmr.example import Example


@dataclasses.dataclass(frozen=True)
class SmallModel(TransitionModel):
    KIND = "small_transition"
    TASK = BothLevelsTask
    OPTIONS = dict(TransitionModel.OPTIONS) | {
        "model.backbone": Option("sentence-transformers/all-MiniLM-L6-v2", or_none=str),
        "model.interaction": Option("none", one_of(*INTERACTIONS)),
        "model.full_vocabulary": Option(False, Rule(operator.not_, "False for the small parser")),
        "model.lora_rank": Option(0, Rule(operator.not_, "0, since all its weights are trained")),
        "model.decoder_layers": Option(2, POSITIVE),
    }
    ARCHITECTURE = SmallConfig
    NETWORK = SmallDecider
    CHECKPOINT = BertCheckpoint

    config: SmallConfig

    @functools.cached_property
    def codec(self) -> PieceCodec:
        return PieceCodec(self.tokenizer, self.config.level).with_words(self.lexicon or ())

    @classmethod
    def choose_backbone(cls, options: ConfigDict, texts: Any) -> Any:
        backbone, bert, tokenizer = choose_bert(options, texts)
        sizes = BartConfig(
            vocab_size=bert.vocab_size,
            d_model=bert.hidden_size,
            encoder_layers=bert.num_hidden_layers,
            decoder_layers=options.decoder_layers,
            encoder_attention_heads=bert.num_attention_heads,
            decoder_attention_heads=max(bert.hidden_size // 64, 1),
            encoder_ffn_dim=bert.intermediate_size,
            decoder_ffn_dim=2 * bert.hidden_size,
            max_position_embeddings=bert.max_position_embeddings,
        )
        return backbone, sizes, tokenizer

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example]) -> Self:
        model = super().untrained(config, examples)
        return model.at_level(config.data.level)

    def at_level(self, level: str) -> Self:
        return dataclasses.replace(self, config=dataclasses.replace(self.config, level=level))

    def continued(self, config: ConfigDict, examples: Sequence[Example]) -> Self:
        """A model that has its own embedding passes it on, so neither needs the network."""
        model = super().continued(config, examples)
        return dataclasses.replace(model, backbone=None) if EMBEDDING in self.params else model

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return super().store_own_parts(folder, standalone or EMBEDDING in self.params)

    def structure(self) -> dict[str, Any]:
        return super().structure() | {"model.decoder_layers": self.config.bart.decoder_layers}

    def _pretrained(self) -> Params:
        weights = self.backbone.weights(self.config.bert) if self.backbone else ()
        return {f"small/{path}": value for path, value in weights}

    def initial_params(self, config: ConfigDict) -> Params:
        return ready_to_copy(self.random_params(config.seed) | self._pretrained(), self.codec)

    def is_pretrained(self, path: str) -> bool:
        return path.startswith("small/bert/")

    def is_frozen(self, path: str) -> bool:
        return bool(self.backbone) and path == EMBEDDING

    def all_params(self) -> Iterator[tuple[str, Any]]:
        if EMBEDDING not in self.params:
            yield EMBEDDING, self._pretrained()[EMBEDDING]
        yield from self.params.items()

    def encode(self, example: Example) -> EncodedExample:
        encoded = super().encode(example)
        start: Any = self.tokenizer.token_to_id(LEVEL_TOKENS[example.level or self.config.level])
        return encoded._replace(question=[start, *encoded.question[1:]])

    def summed_loss(self, params: Params, batch: Batch, options: ConfigDict) -> Array:
        """The embedding never moves: most words are not seen, and would be left behind."""
        fixed = {EMBEDDING: jax.lax.stop_gradient(params[EMBEDDING])}
        return super().summed_loss(params | fixed, batch, options)
