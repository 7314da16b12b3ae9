"""BERT (Devlin et al., 2019), for one segment and without its pooler."""

import dataclasses
from typing import NamedTuple, Protocol

import flax.linen as nn
from jaxtyping import Array, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import LayerConfig, PackedReader, same_owner
from qdmr_jax.layers.dense import normal_init
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.transformer import EncoderLayer, layer_norm
from qdmr_jax.limits import MAX_LAYERS

EPSILON = 1e-12


@dataclasses.dataclass(frozen=True)
class BertConfig:
    """The backbone's sizes, under the names that transformers gives them."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int = 512
    type_vocab_size: int = 2

    def __post_init__(self) -> None:
        for name, size in vars(self).items():
            if not (isinstance(size, int) and size > 0):
                raise ValueError(f"{name} is {size!r}, not a positive whole number")
        if self.num_hidden_layers > MAX_LAYERS:
            raise ValueError(f"it has more than {MAX_LAYERS} layers")
        if self.hidden_size % (heads := self.num_attention_heads):
            raise ValueError(f"a width of {self.hidden_size} cannot have {heads} heads")


class BertSettings(LayerConfig, Protocol):
    """Its `width` is BERT's."""

    @property
    def bert(self) -> BertConfig: ...


class _Unadapted(NamedTuple):
    width: int
    dtype: str
    dropout: float
    lora_rank: int = 0


class Input(nn.Module):
    """Adds positions and the first segment's embedding to token embeddings."""

    config: BertSettings

    @nn.compact
    def __call__(self, embedded: Array, position: Array, noise: Packed | None) -> Array:
        bert = self.config.bert
        width = bert.hidden_size
        positions = self.param("positions", normal_init, (bert.max_position_embeddings, width))
        segments = self.param("segments", normal_init, (bert.type_vocab_size, width))
        states = layer_norm(EPSILON)(embedded + segments[0] + positions[position])
        return Dropout(self.config.dropout)(states, noise)


class Bert(nn.Module):
    config: BertSettings
    unadapted_layers: int = 0

    def setup(self) -> None:
        config, bert = self.config, self.config.bert
        unadapted = _Unadapted(config.width, config.dtype, config.dropout)
        self.embedding = self.param("embedding", normal_init, (bert.vocab_size, bert.hidden_size))
        self.input = Input(config)
        self.encoder = [
            EncoderLayer(
                unadapted if depth < self.unadapted_layers else config,
                bert.num_attention_heads,
                bert.intermediate_size,
                EPSILON,
                drops_hidden=False,
            )
            for depth in range(bert.num_hidden_layers)
        ]

    def embed(self, tokens: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
        return self.embedding[tokens]

    def __call__(self, source: Packed, train: bool = False) -> Float[Array, "rows length width"]:
        noise = source if train else None
        read = PackedReader(same_owner(source, source), source, noise)
        states = self.input(self.embed(source.ids), source.position, noise)
        for layer in self.encoder:
            states = layer(states, read, noise)
        return states
