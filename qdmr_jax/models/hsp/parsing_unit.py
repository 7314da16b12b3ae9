"""HSP's parsing unit (section 3.2): a pre-norm Transformer that can copy from its input.

`noise` is the packed tokens when dropout is on, and else None.
"""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import (
    MASKED,
    Attention,
    KeysValues,
    PackedReader,
    Reader,
    same_owner,
)
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.matmul import product
from qdmr_jax.models.hsp.config import HspConfig


class Memory(NamedTuple):
    """Encoded sequences side by side: [e, h], with the one that is copied from last."""

    states: Float[Array, "rows length width"]
    tokens: Packed


def fuse(memories: Sequence[Memory], copied: int) -> Memory:
    ordered = [*memories[:copied], *memories[copied + 1 :], memories[copied]]
    return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), *ordered)


class FeedForward(nn.Module):
    config: HspConfig

    @nn.compact
    def __call__(self, states: Array) -> Array:
        hidden = Dense(self.config.ffn_width, self.config.dtype, name="expand")(states)
        return Dense(self.config.width, self.config.dtype, name="contract")(nn.relu(hidden))


class Layer(nn.Module):
    """An encoder's layer or, when it is given a memory to read, a decoder's."""

    config: HspConfig

    def setup(self) -> None:
        config = self.config
        self.self_attention = Attention(config, config.heads)
        self.cross_attention = Attention(config, config.heads)
        self.feed_forward = FeedForward(config)
        self.norms = [nn.LayerNorm() for _ in range(3)]
        self.dropouts = [Dropout(config.dropout) for _ in range(3)]

    def __call__(
        self,
        states: Array,
        read_self: Reader,
        noise: Packed | None,
        memory: tuple[KeysValues, Reader] | None = None,
    ) -> tuple[Array, KeysValues]:
        normed = self.norms[0](states)
        own = self.self_attention.keys_values(normed)
        states += self.dropouts[0](self.self_attention(normed, own, read_self), noise)
        if memory:
            states += self.dropouts[1](self.cross_attention(self.norms[1](states), *memory), noise)
        return states + self.dropouts[2](self.feed_forward(self.norms[2](states)), noise), own


class Encoder(nn.Module):
    """Eq. 1."""

    config: HspConfig

    @nn.compact
    def __call__(self, embedded: Array, tokens: Packed, noise: Packed | None) -> Memory:
        states = Dropout(self.config.dropout)(embedded, noise)
        read = PackedReader(same_owner(tokens, tokens), tokens, None)
        for index in range(self.config.layers):
            states, _ = Layer(self.config, name=f"layers_{index}")(states, read, noise)
        return Memory(nn.LayerNorm(name="norm")(states), tokens)


class Decoder(nn.Module):
    """Eq. 2-7."""

    config: HspConfig

    def setup(self) -> None:
        config = self.config
        self.dropout, self.norm = Dropout(config.dropout), nn.LayerNorm()
        self.layers = [Layer(config) for _ in range(config.layers)]
        self.vocabulary = Dense(config.vocabulary_size, config.dtype)
        self.copy_query = Dense(config.width, config.dtype, use_bias=False)
        self.copy_gate = Dense(1, config.dtype)

    def keys_values(self, memory: Memory) -> list[KeysValues]:
        """What each layer's cross-attention reads."""
        return [layer.cross_attention.keys_values(memory.states) for layer in self.layers]

    def __call__(
        self,
        embedded: Float[Array, "rows length width"],
        read_self: Sequence[Reader],
        memory: Sequence[KeysValues],
        read_memory: Reader,
        noise: Packed | None,
    ) -> tuple[Float[Array, "rows length width"], list[KeysValues]]:
        """Also returns each layer's keys and values, for a cache."""
        states, written = self.dropout(embedded, noise), []
        for layer, read, keys_values in zip(self.layers, read_self, memory, strict=True):
            states, own = layer(states, read, noise, (keys_values, read_memory))
            written.append(own)
        return self.norm(states), written

    def next_word(
        self,
        states: Float[Array, "rows length width"],
        memory: Memory,
        is_seen: Bool[Array, "rows #length memory"],
        offered: Int[Array, "rows source"],
        more_logits: Float[Array, "rows length words"] | float = 0.0,
    ) -> NextWord:
        """Eq. 2-6. The gate reads h and e as their attention-weighted means."""
        vocabulary = jax.nn.log_softmax(self.vocabulary(states) + more_logits)
        source_width = offered.shape[1]
        if not self.config.copy:
            nothing = jnp.zeros((*states.shape[:2], source_width))
            return NextWord(vocabulary, jnp.ones(states.shape[:2]), nothing, offered)
        dtype, query = self.config.dtype, self.copy_query(states) * self.config.width**-0.5
        scores = jnp.where(is_seen, product("rtd,rmd->rtm", query, memory.states, dtype), MASKED)

        def attend(part: slice) -> tuple[Array, Array]:
            weights = jax.nn.softmax(scores[..., part])
            return weights, product("rtm,rmd->rtd", weights, memory.states[:, part], dtype)

        attention, source_mean = attend(slice(-source_width, None))
        read = [states, source_mean]
        if scores.shape[-1] > source_width:
            read.append(attend(slice(-source_width))[1])
        gate = self.copy_gate(jnp.concatenate(read, axis=-1))
        return NextWord(
            vocabulary, nn.sigmoid(-gate[..., 0]), nn.sigmoid(gate) * attention, offered
        )
