"""The single-headed attention of recurrent decoders."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from qdmr_jax.layers.attention import MASKED
from qdmr_jax.layers.matmul import product
from qdmr_jax.layers.recurrent import linear


class Memory(NamedTuple):
    """An encoder's states. `length` counts the readers: a row's tokens, or a question's beams."""

    states: Float[Array, "rows source width"]
    is_seen: Bool[Array, "rows #length source"]


class Attended(NamedTuple):
    weights: Float[Array, "rows length source"]
    context: Float[Array, "rows length width"]


def _attend(scores: Float[Array, "rows length source"], memory: Memory, dtype: str) -> Attended:
    weights = jax.nn.softmax(jnp.where(memory.is_seen, scores, MASKED))
    return Attended(weights, product("rts,rsd->rtd", weights, memory.states, dtype))


def dot_attention(query: Float[Array, "rows length width"], memory: Memory, dtype: str) -> Attended:
    """The scores are not scaled."""
    return _attend(product("rtd,rsd->rts", query, memory.states, dtype), memory, dtype)


@jax.checkpoint  # keeping every step's hidden layer costs more than computing it again
def _additive_scores(query: Array, keys: Array, vector: Array) -> Array:
    return (jnp.tanh(query[:, :, None] + keys[:, None]) * vector).sum(axis=-1)


class AdditiveAttention(nn.Module):
    """v . tanh(W h + Linear(s)). `keys(h)` is W h, which all of a decoder's steps share."""

    width: int
    dtype: str

    def setup(self) -> None:
        self.keys = linear(self.width, self.dtype, use_bias=False)
        self.query = linear(self.width, self.dtype)
        self.vector = self.param("vector", nn.initializers.normal(self.width**-0.5), (self.width,))

    def __call__(self, query: Array, keys: Array, memory: Memory) -> Attended:
        return _attend(_additive_scores(self.query(query), keys, self.vector), memory, self.dtype)
