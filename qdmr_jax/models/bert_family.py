"""What the families that read a question with BERT share. Their networks name it `bert`."""

import abc
import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
from ml_collections import ConfigDict
from tokenizers import Tokenizer

from qdmr_jax.backbones.bert import BertConfig
from qdmr_jax.backbones.bert_checkpoint import BertCheckpoint, is_bert
from qdmr_jax.backbones.bert_words import word_pieces
from qdmr_jax.backbones.choice import choose_bert
from qdmr_jax.backbones.tokenizer import TOKENIZER, read_tokenizer
from qdmr_jax.io.output import atomic_text
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.layers.params import Params, flat_params, for_inference
from qdmr_jax.limits import MAX_QUESTION_TOKENS
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.options import BELOW_ONE, NOT_NEGATIVE, Option, Options

BertParts = tuple[Any, BertCheckpoint | None, Tokenizer]  # the first three fields of a model


@dataclasses.dataclass(frozen=True, kw_only=True)
class BertArchitecture:
    """A family's subclass adds its own sizes."""

    bert: BertConfig
    lora_rank: int = 0
    unadapted_layers: int = 0  # BERT's lowest, which no gradient then has to reach
    dropout: float = 0.0
    dtype: str = "float32"  # of the operands of matrix products; all else is float32

    @property
    def width(self) -> int:
        return self.bert.hidden_size

    def for_inference(self, dtype: str) -> Self:
        return dataclasses.replace(self, lora_rank=0, dropout=0.0, dtype=dtype)


@dataclasses.dataclass(frozen=True)
class BertFamily(ModelFamily):
    # The optimiser's defaults are those of Hasson and Berant (2021).
    OPTIONS: ClassVar[Options] = {
        "model.backbone": Option("google-bert/bert-base-uncased", or_none=str),
        "model.revision": Option(None, or_none=str),
        "model.lora_rank": Option(0, NOT_NEGATIVE),
        "model.unadapted_layers": Option(0, NOT_NEGATIVE),
        "train.int8": Option(False),
        "train.backbone_learning_rate": Option(5e-5, NOT_NEGATIVE),
        "train.weight_decay": Option(0.01, NOT_NEGATIVE),
        "train.rate_floor": Option(1 / 32, BELOW_ONE),
    }
    ARCHITECTURE: ClassVar[type[BertArchitecture]]

    backbone: BertCheckpoint | None  # None for a model trained from random weights
    tokenizer: Tokenizer

    @classmethod
    def new_parts(cls, config: ConfigDict, texts: Iterable[str], **sizes: Any) -> BertParts:
        """For `untrained`. A field of the architecture is in `sizes`, or else a `model` key."""
        options = config.model
        backbone, bert, tokenizer = choose_bert(options, texts)
        names = (field.name for field in dataclasses.fields(cls.ARCHITECTURE))
        chosen = {name: options[name] for name in names if name in options} | sizes
        architecture = cls.ARCHITECTURE(bert=bert, dtype=operand_type(options.precision), **chosen)
        return architecture, backbone, tokenizer

    @classmethod
    def stored_parts(cls, description: Mapping[str, Any], folder: Path) -> BertParts:
        """For `from_description`."""
        architecture = description["architecture"]
        config = cls.ARCHITECTURE(**architecture | {"bert": BertConfig(**architecture["bert"])})
        backbone = description["backbone"] and BertCheckpoint(**description["backbone"])
        has_own = backbone is None or (folder / TOKENIZER).exists()
        path = folder / TOKENIZER if has_own else backbone.file(TOKENIZER)
        return config, backbone, read_tokenizer(path, config.bert.vocab_size)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        if standalone or self.backbone is None:
            with atomic_text(folder / TOKENIZER) as file:
                file.write(self.tokenizer.to_str())
        return {"backbone": self.backbone and dataclasses.asdict(self.backbone)}

    def pieces(self, words: Sequence[str]) -> dict[str, list[int]]:
        """Two of the sequences that `word_states` reads. Refuses too long a question."""
        limit = min(MAX_QUESTION_TOKENS + 2, self.config.bert.max_position_embeddings)
        return word_pieces(self.tokenizer, words, limit)

    @abc.abstractmethod
    def init_network(self, key: jax.Array) -> Any:
        """What the network's `init` gives for some small input."""

    def random_params(self, seed: int, with_bert: bool = True) -> Params:
        @jax.jit
        def draw(key: jax.Array) -> Params:
            params = flat_params(self.init_network(key))
            return {path: params[path] for path in params if with_bert or not is_bert(path)}

        return draw(jax.random.key(seed))

    def initial_params(self, config: ConfigDict) -> Params:
        if self.backbone is None:
            return self.random_params(config.seed)
        return self.random_params(config.seed, with_bert=False) | dict(self.backbone.weights())

    def is_pretrained(self, path: str) -> bool:
        return is_bert(path)

    def is_frozen(self, path: str) -> bool:
        """A BERT of random weights must be trained and stored, adapters or not."""
        return bool(self.config.lora_rank and self.backbone and is_bert(path))

    def all_params(self) -> Iterator[tuple[str, Any]]:
        if self.backbone and "bert/embedding" not in self.params:
            yield from self.backbone.weights(self.config.bert)
        yield from self.params.items()

    def inference_params(self, dtype: str) -> Params:
        """For the network of `config.for_inference`: the adapters are merged into BERT."""
        kept = ((path, value) for path, value in self.all_params() if "/lora_" not in path)
        return dict(for_inference(path, value, self.params, dtype) for path, value in kept)

    def structure(self) -> dict[str, Any]:
        backbone = self.backbone
        return super().structure() | {
            "model.backbone": backbone and backbone.name,
            "model.revision": backbone and backbone.revision,
        }

    def vocabulary_items(self) -> Any:
        return self.tokenizer.get_vocab()
