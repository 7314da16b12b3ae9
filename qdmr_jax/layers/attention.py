"""Multi-head attention, apart from the question of which keys a query may see.

That is a reader's job: `PackedReader` here for whole sequences, those of `kv_cache` to decode.
"""

from typing import NamedTuple, Protocol

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.matmul import product
from qdmr_jax.layers.reductions import softmax

MASKED = -1e30  # finite, so that a row of padding gives no NaN


class LayerConfig(Protocol):
    """What a layer reads of its model's architecture."""

    @property
    def width(self) -> int: ...
    @property
    def dtype(self) -> str: ...
    @property
    def lora_rank(self) -> int: ...
    @property
    def dropout(self) -> float: ...


class KeysValues(NamedTuple):
    keys: Array
    values: Array


class Reader(Protocol):
    def __call__(self, layer: "Attention", queries: Array, source: KeysValues) -> Array:
        """The attention-weighted values, [..., heads, head_width], for scaled queries."""


class Attention(nn.Module):
    config: LayerConfig
    heads: int

    def setup(self) -> None:
        config = self.config
        self.query, self.key, self.value, self.output = (
            Dense(config.width, config.dtype, config.lora_rank) for _ in range(4)
        )
        self.dropout = Dropout(config.dropout)

    def _split_heads(self, states: Array) -> Array:
        return states.reshape(*states.shape[:-1], self.heads, -1)

    def keys_values(
        self, states: Float[Array, "*batch width"], for_values: Array | None = None
    ) -> KeysValues:
        keys, values = self.key(states), self.value(states if for_values is None else for_values)
        return KeysValues(self._split_heads(keys), self._split_heads(values))

    def __call__(
        self, states: Float[Array, "*batch width"], source: KeysValues, read: Reader
    ) -> Float[Array, "*batch width"]:
        queries = self._split_heads(self.query(states))
        attended = read(self, queries * queries.shape[-1] ** -0.5, source)
        return self.output(attended.reshape(states.shape))


def same_owner(queries: Packed, keys: Packed) -> Bool[Array, "rows queries keys"]:
    return queries.owner[:, :, None] == keys.owner[:, None, :]


def causal_mask(tokens: Packed) -> Bool[Array, "rows queries keys"]:
    return same_owner(tokens, tokens) & jnp.tri(tokens.ids.shape[1], dtype=bool)


class PackedReader(NamedTuple):
    """Attends within packed rows."""

    mask: Bool[Array, "rows queries keys"]
    keys: Packed
    noise: Packed | None  # the queries' tokens, when dropout is on

    def __call__(self, layer: Attention, queries: Array, source: KeysValues) -> Array:
        dtype = layer.config.dtype
        queries, keys, values = (part.swapaxes(1, 2) for part in (queries, *source))
        scores = product("rhqd,rhkd->rhqk", queries, keys, dtype)
        weights = softmax(jnp.where(self.mask[:, None], scores, MASKED))
        layer.sow("intermediates", "weights", weights)
        head = jnp.arange(layer.heads)[:, None, None]
        columns = self.keys.position[:, None, None, :] * layer.heads + head
        weights = layer.dropout(weights, self.noise, columns)
        return product("rhqk,rhkd->rhqd", weights, values, dtype).swapaxes(1, 2)
