"""The post-norm Transformer layers that BART and BERT share.

`noise` is the packed tokens when dropout is on, and else None.
"""

import flax.linen as nn
import jax
from jaxtyping import Array

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import Attention, KeysValues, LayerConfig, Reader
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.dropout import Dropout

BART_EPSILON = 1e-5


def layer_norm(epsilon: float = BART_EPSILON) -> nn.LayerNorm:
    return nn.LayerNorm(epsilon=epsilon, use_fast_variance=False, name="norm")


def _gelu(values: Array) -> Array:
    """The exact GELU. `jax.nn.gelu` goes through erfc, which is several times slower on CPU."""
    return values * (0.5 + 0.5 * jax.lax.erf(values * 0.5**0.5))


class AddNorm(nn.Module):
    config: LayerConfig
    epsilon: float = BART_EPSILON

    @nn.compact
    def __call__(self, states: Array, update: Array, noise: Packed | None) -> Array:
        return layer_norm(self.epsilon)(states + Dropout(self.config.dropout)(update, noise))


class FeedForward(nn.Module):
    config: LayerConfig
    width: int
    drops_hidden: bool = True

    @nn.compact
    def __call__(self, states: Array, noise: Packed | None) -> Array:
        config = self.config
        hidden = Dense(self.width, config.dtype, config.lora_rank, name="expand")(states)
        hidden = Dropout(config.dropout)(_gelu(hidden), noise if self.drops_hidden else None)
        return Dense(states.shape[-1], config.dtype, config.lora_rank, name="contract")(hidden)


class EncoderLayer(nn.Module):
    config: LayerConfig
    heads: int
    ffn_width: int
    epsilon: float = BART_EPSILON
    drops_hidden: bool = True  # as BART does, and BERT does not

    def setup(self) -> None:
        self.self_attention = Attention(self.config, self.heads)
        self.feed_forward = FeedForward(self.config, self.ffn_width, self.drops_hidden)
        self.after_self, self.after_feed_forward = (
            AddNorm(self.config, self.epsilon) for _ in range(2)
        )

    def __call__(self, states: Array, read: Reader, noise: Packed | None) -> Array:
        own = self.self_attention.keys_values(states)
        states = self.after_self(states, self.self_attention(states, own, read), noise)
        return self.after_feed_forward(states, self.feed_forward(states, noise), noise)


class DecoderLayer(nn.Module):
    config: LayerConfig
    heads: int
    ffn_width: int

    def setup(self) -> None:
        self.self_attention = Attention(self.config, self.heads)
        self.cross_attention = Attention(self.config, self.heads)
        self.feed_forward = FeedForward(self.config, self.ffn_width)
        self.after_self, self.after_cross, self.after_feed_forward = (
            AddNorm(self.config) for _ in range(3)
        )

    def __call__(
        self,
        states: Array,
        source: KeysValues,
        read_self: Reader,
        read_source: Reader,
        noise: Packed | None,
    ) -> tuple[Array, KeysValues]:
        own = self.self_attention.keys_values(states)
        states = self.after_self(states, self.self_attention(states, own, read_self), noise)
        states = self.after_cross(states, self.cross_attention(states, source, read_source), noise)
        return self.after_feed_forward(states, self.feed_forward(states, noise), noise), own
