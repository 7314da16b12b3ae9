"""The transition parser, as a model family."""

import collections
import dataclasses
import functools
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

from jaxtyping import Array
from ml_collections import ConfigDict
from tokenizers import Tokenizer

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.checkpoint import Checkpoint
from qdmr_jax.backbones.choice import choose_backbone
from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.backbones.tokenizer import TOKENIZER, read_tokenizer
from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.io.output import atomic_text
from qdmr_jax.layers import backend, program_keys
from qdmr_jax.layers.matmul import INT8, operand_type
from qdmr_jax.layers.params import Params, for_inference, variables
from qdmr_jax.layers.stored_weights import checksum, stored_or_made
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.transition import distillation, equations
from qdmr_jax.models.transition.config import INTERACTIONS, ModelConfig
from qdmr_jax.models.transition.decoding import TransitionDecoder
from qdmr_jax.models.transition.examples import Batch, EncodedExample, TransitionBatches
from qdmr_jax.models.transition.incremental import IncrementalDecider
from qdmr_jax.models.transition.params import is_backbone, random_params, symbol_embeddings
from qdmr_jax.models.transition.quantization import in_int8
from qdmr_jax.models.transition.readout import Readout
from qdmr_jax.models.transition.reference import forms_agree
from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.models.transition.vocabulary import Vocabulary
from qdmr_jax.options import NOT_NEGATIVE, POSITIVE, Option, Options, one_of
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.lexicon import constant_lexicon, grown_lexicon
from qdmr_jax.tasks.qdmr.reranker import Reranker
from qdmr_jax.tasks.qdmr.task import QdmrTask

logger = logging.getLogger(__name__)

_WORDS_NAMED = 12
_INT8_WIDTH = 256  # a narrower model spends its time elsewhere


@dataclasses.dataclass(frozen=True)
class TransitionModel(ModelFamily):
    KIND = "transition"
    TASK = QdmrTask
    OPTIONS: ClassVar[Options] = {
        "model.backbone": Option("facebook/bart-base", or_none=str),
        "model.revision": Option(None, or_none=str),
        "model.interaction": Option("residual", one_of(*INTERACTIONS)),
        "model.pointer": Option(True),
        "model.full_vocabulary": Option(False),
        "model.lexicon_min_count": Option(5, POSITIVE),
        "model.lora_rank": Option(0, NOT_NEGATIVE),
        "train.backbone_learning_rate": Option(2e-5, NOT_NEGATIVE),
        "train.int8": Option(False),
    }
    ARCHITECTURE: ClassVar[type[ModelConfig]] = ModelConfig
    NETWORK: ClassVar[type[IncrementalDecider]] = IncrementalDecider
    CHECKPOINT: ClassVar[type[Checkpoint]] = Backbone
    CODEC: ClassVar[type[Codec]] = Codec
    DECODER: ClassVar[type[TransitionDecoder]] = TransitionDecoder

    config: ModelConfig
    backbone: Any  # a CHECKPOINT; None for a model trained from random weights
    tokenizer: Tokenizer
    lexicon: tuple[str, ...] | None  # None for the full vocabulary
    uses_reference: bool = False  # its equations were edited, so it needs the slow search
    reranker: Reranker | None = None

    @functools.cached_property
    def codec(self) -> Codec:
        return self.CODEC(self.tokenizer)

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.codec, self.lexicon)

    @property
    def network(self) -> IncrementalDecider:
        return self.NETWORK(self.config)

    @classmethod
    def choose_backbone(
        cls, options: ConfigDict, texts: Iterable[str]
    ) -> tuple[Any, BartConfig, Tokenizer]:
        return choose_backbone(options, texts)

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example]) -> Self:
        options = config.model
        texts = (" ".join([example.question, *example.graph.steps]) for example in examples)
        backbone, bart, tokenizer = cls.choose_backbone(options, texts)
        lexicon = None
        if not options.full_vocabulary:
            pairs = ((example.question, example.graph) for example in examples)
            lexicon = constant_lexicon(pairs, options.lexicon_min_count)
        chosen = {key: options[key] for key in ("interaction", "pointer", "lora_rank", "dropout")}
        architecture = cls.ARCHITECTURE(bart, **chosen, dtype=operand_type(options.precision))
        if uses_reference := not forms_agree(cls.NETWORK(architecture)):
            logger.warning(
                "equations.py and its quick form, incremental.py, disagree. This model will be "
                "decoded from equations.py, which is correct but far slower"
            )
        return cls(architecture, backbone, tokenizer, lexicon, uses_reference)

    def continued(self, config: ConfigDict, examples: Sequence[Example]) -> Self:
        dtype, pairs = (
            operand_type(config.model.precision),
            [(e.question, e.graph) for e in examples],
        )
        return dataclasses.replace(
            self,
            config=dataclasses.replace(self.config, dropout=config.model.dropout, dtype=dtype),
            lexicon=self.lexicon and grown_lexicon(self.lexicon, pairs),
        )

    def distilled(self, teacher: Any, questions: Sequence[str]) -> list[Any]:
        return distillation.distil(teacher, self.vocabulary, questions)

    def random_params(self, seed: int) -> Params:
        return random_params(self.network, seed)

    def initial_params(self, config: ConfigDict) -> Params:
        if self.backbone is None:
            return self.random_params(config.seed)
        params = random_params(self.network, config.seed, with_backbone=False)
        params |= dict(self.backbone.weights())
        new_symbols = symbol_embeddings(params["bart/embedding"], self.codec)
        return params | {path: table for path, table in new_symbols.items() if path in params}

    def is_pretrained(self, path: str) -> bool:
        return is_backbone(path)

    def is_frozen(self, path: str) -> bool:
        """A backbone of random weights must be trained and stored, adapters or not."""
        return bool(self.config.lora_rank and self.backbone and is_backbone(path))

    def all_params(self) -> Iterator[tuple[str, Any]]:
        if self.backbone and "bart/embedding" not in self.params:
            yield from self.backbone.weights(self.config.bart)
        yield from self.params.items()

    def structure(self) -> dict[str, Any]:
        config, backbone = self.config, self.backbone
        return {
            "model.backbone": backbone and backbone.name,
            "model.revision": backbone and backbone.revision,
            "model.lora_rank": config.lora_rank,
            "model.interaction": config.interaction,
            "model.pointer": config.pointer,
        }

    def vocabulary_items(self) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def encode(self, example: Example) -> EncodedExample:
        question, graph = example.question, example.graph
        tokens = self.codec.encode_question(question), self.codec.encode_graph(graph)
        return EncodedExample(*tokens, self.vocabulary.own_tokens(question, graph))

    def training_notes(self, examples: Sequence[Example]) -> list[str]:
        unknown = [self.vocabulary.unknown_words(row.question, row.graph) for row in examples]
        counts = collections.Counter(word.strip() for words in unknown for word in sorted(words))
        if not counts:
            return []
        named = ", ".join(repr(word) for word, _ in counts.most_common(_WORDS_NAMED))
        others = f" and {len(counts) - _WORDS_NAMED} more" if len(counts) > _WORDS_NAMED else ""
        return [
            f"{sum(map(bool, unknown))} examples use words that the search could not write: "
            f"{named}{others}; a lower --config.model.lexicon_min_count adds them"
        ]

    def batches(self, encoded: Sequence[EncodedExample], plan: Plan) -> Batches:
        if not all(isinstance(example, EncodedExample) for example in encoded):
            return distillation.SoftBatches(encoded, self.vocabulary.shared_tokens, plan)
        return TransitionBatches(encoded, self.vocabulary.shared_tokens, plan)

    def summed_loss(self, params: Params, batch: Batch, options: ConfigDict) -> Array:
        if isinstance(batch, distillation.SoftBatch):
            return distillation.summed_loss(self.network, params, batch)
        log_probs: Any = self.network.apply(variables(params), batch, train=True)
        return equations.summed_loss(log_probs, batch.weight)

    def decoder_for(self, precision: str) -> TransitionDecoder:
        int8_pays = backend.has_int8() and self.config.width >= _INT8_WIDTH
        if precision == INT8 or (precision == "auto" and int8_pays):
            return self.decoder(operand_type("auto"), is_int8=True)
        return self.decoder(operand_type(precision))

    def decoder(self, dtype: str, is_int8: bool = False) -> TransitionDecoder:
        params = self._int8_params() if is_int8 else dict(self._merged(dtype))
        config = dataclasses.replace(self.config, lora_rank=0, dropout=0.0, dtype=dtype)
        calibration = Calibration.from_scores(self.provenance.get("validation", {}))
        readout = Readout(self.codec, calibration, self.reranker)
        return self.DECODER(
            self.NETWORK(config), params, self.vocabulary, readout, self.uses_reference
        )

    def _merged(self, dtype: str) -> Iterator[tuple[str, Any]]:
        """With the adapters merged into the backbone."""
        for path, value in self.all_params():
            if "/lora_" not in path:
                yield for_inference(path, value, self.params, dtype)

    def _int8_params(self) -> Params:
        def make() -> Params:
            return in_int8(self._merged("float32"))

        is_fixed = self.config.lora_rank and self.backbone and self.backbone.is_unchanging
        is_ours = type(self).all_params is TransitionModel.all_params
        code = [program_keys.code(step, ()) for step in (for_inference, in_int8)]
        if is_fixed and is_ours and all(code):
            return stored_or_made(make, code, self.config, self.backbone, checksum(self.params))
        return make()

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        architecture, lexicon = description["architecture"], description["lexicon"]
        config = cls.ARCHITECTURE(**architecture | {"bart": BartConfig(**architecture["bart"])})
        backbone = description["backbone"] and cls.CHECKPOINT(**description["backbone"])
        has_own = backbone is None or (folder / TOKENIZER).exists()
        path = folder / TOKENIZER if has_own else backbone.file(TOKENIZER)
        tokenizer = read_tokenizer(path, config.bart.vocab_size)
        lexicon = None if lexicon is None else word_list(lexicon, "lexicon")
        Calibration.from_scores(description["provenance"].get("validation", {}))  # or it raises
        uses_reference = description.get("uses_reference", False)
        reranker = Reranker(**stored) if (stored := description.get("reranker")) else None
        return cls(config, backbone, tokenizer, lexicon, uses_reference, reranker)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        if standalone or self.backbone is None:
            with atomic_text(folder / TOKENIZER) as file:
                file.write(self.tokenizer.to_str())
        backbone = self.backbone and dataclasses.asdict(self.backbone)
        return {
            "backbone": backbone,
            "lexicon": self.lexicon,
            "uses_reference": self.uses_reference,
            "reranker": self.reranker and dataclasses.asdict(self.reranker),
        }
