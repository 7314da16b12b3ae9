"""BART (Lewis et al., 2020). `noise` is the packed tokens when dropout is on, and else None."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

import flax.linen as nn
from jaxtyping import Array, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import (
    KeysValues,
    LayerConfig,
    PackedReader,
    Reader,
    causal_mask,
    same_owner,
)
from qdmr_jax.layers.dense import normal_init
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.transformer import DecoderLayer, EncoderLayer, layer_norm
from qdmr_jax.limits import MAX_LAYERS

_POSITION_OFFSET = 2  # BART's position table starts with two unused rows


@dataclasses.dataclass(frozen=True)
class BartConfig:
    """The backbone's sizes, under the names that transformers gives them."""

    vocab_size: int
    d_model: int
    encoder_layers: int
    decoder_layers: int
    encoder_attention_heads: int
    decoder_attention_heads: int
    encoder_ffn_dim: int
    decoder_ffn_dim: int
    max_position_embeddings: int = 1024
    scale_embedding: bool = False

    def __post_init__(self) -> None:
        for name, size in vars(self).items():
            if name != "scale_embedding" and not (isinstance(size, int) and size >= 0):
                raise ValueError(f"{name} is {size!r}, not a whole number")
        if max(self.encoder_layers, self.decoder_layers) > MAX_LAYERS:
            raise ValueError(f"it has more than {MAX_LAYERS} layers")
        for heads in (self.encoder_attention_heads, self.decoder_attention_heads):
            if not heads or self.d_model % heads:
                raise ValueError(f"a width of {self.d_model} cannot have {heads} heads")

    @property
    def position_rows(self) -> int:
        return self.max_position_embeddings + _POSITION_OFFSET


class BartSettings(LayerConfig, Protocol):
    @property
    def bart(self) -> BartConfig: ...


class Input(nn.Module):
    """Adds positions to token embeddings."""

    config: BartSettings

    @nn.compact
    def __call__(self, embedded: Array, position: Array, noise: Packed | None) -> Array:
        bart = self.config.bart
        positions = self.param("positions", normal_init, (bart.position_rows, bart.d_model))
        scale = bart.d_model**0.5 if bart.scale_embedding else 1
        states = layer_norm()(embedded * scale + positions[position + _POSITION_OFFSET])
        return Dropout(self.config.dropout)(states, noise)


class Bart(nn.Module):
    config: BartSettings

    def setup(self) -> None:
        bart = self.config.bart
        self.embedding = self.param("embedding", normal_init, (bart.vocab_size, bart.d_model))
        self.encoder_input, self.decoder_input = Input(self.config), Input(self.config)
        self.encoder = [
            EncoderLayer(self.config, bart.encoder_attention_heads, bart.encoder_ffn_dim)
            for _ in range(bart.encoder_layers)
        ]
        self.decoder = [
            DecoderLayer(self.config, bart.decoder_attention_heads, bart.decoder_ffn_dim)
            for _ in range(bart.decoder_layers)
        ]

    def embed(self, tokens: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
        return self.embedding[tokens]

    def encode(self, source: Packed, train: bool = False) -> Float[Array, "rows length width"]:
        noise = source if train else None
        read = PackedReader(same_owner(source, source), source, noise)
        states = self.encoder_input(self.embed(source.ids), source.position, noise)
        for layer in self.encoder:
            states = layer(states, read, noise)
        return states

    def source_keys_values(self, encoded: Float[Array, "*batch width"]) -> list[KeysValues]:
        """What each decoder layer's cross-attention reads."""
        return [layer.cross_attention.keys_values(encoded) for layer in self.decoder]

    def decode(
        self,
        embedded: Float[Array, "rows length width"],
        target: Packed,
        encoded: Float[Array, "rows source_length width"],
        source: Packed,
        train: bool = False,
    ) -> Float[Array, "rows length width"]:
        """All positions at once."""
        noise = target if train else None
        read_self = PackedReader(causal_mask(target), target, noise)
        read_source = PackedReader(same_owner(target, source), source, noise)
        states = self.decoder_input(embedded, target.position, noise)
        for layer, keys_values in zip(self.decoder, self.source_keys_values(encoded), strict=True):
            states, _ = layer(states, keys_values, read_self, read_source, noise)
        return states

    def decode_step(
        self,
        embedded: Float[Array, "rows width"],
        position: Int[Array, " rows"],
        source: Sequence[KeysValues],
        read_self: Sequence[Reader],
        read_source: Reader,
    ) -> tuple[Float[Array, "rows width"], list[KeysValues]]:
        """One position of each row. Also returns each layer's keys and values, for the cache."""
        states = self.decoder_input(embedded, position, None)
        written = []
        for layer, keys_values, read in zip(self.decoder, source, read_self, strict=True):
            states, own = layer(states, keys_values, read, read_source, None)
            written.append(own)
        return states, written
