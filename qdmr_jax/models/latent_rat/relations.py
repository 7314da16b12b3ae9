"""Relations between words, and the Transformer layer that attends with them (Shaw et al., 2018).

`noise` is the words when dropout is on, and else None.
"""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import MASKED, Attention, KeysValues, LayerConfig, same_owner
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.matmul import product

# Dense's usual start suits BERT's width. Three narrow layers of it would pass next to nothing.
_narrow_init = nn.initializers.variance_scaling(1.0, "fan_in", "uniform")


def _columns(words: Packed, width: int) -> Array:
    """Numbers a pair's values by its first word's position, whatever else is in the row."""
    return words.position[:, :, None, None] * width + jnp.arange(width)


class Relation(nn.Module):
    """r_ij = F(h_i - h_j), where F is three ReLU layers."""

    config: LayerConfig
    width: int

    @nn.compact
    def __call__(
        self, states: Float[Array, "rows words features"], noise: Packed | None
    ) -> Float[Array, "rows words words width"]:
        dense = functools.partial(Dense, self.width, self.config.dtype, kernel_init=_narrow_init)
        columns = None if noise is None else _columns(noise, self.width)

        def activated(values: Array) -> Array:
            return Dropout(self.config.dropout)(nn.relu(values), noise, columns)

        # The first layer is linear, so each word is projected once, and not each pair.
        projected = dense(use_bias=False, name="first")(states)
        bias = self.param("first_bias", nn.initializers.zeros, (self.width,))
        pairs = activated(projected[:, :, None] - projected[:, None] + bias)
        return activated(dense(name="third")(activated(dense(name="second")(pairs))))


class RelationReader(NamedTuple):
    """Every head adds rK_ij to key j, and rV_ij to value j, when word i attends."""

    relations: KeysValues
    mask: Bool[Array, "rows words words"]
    noise: Packed | None

    def __call__(self, layer: Attention, queries: Array, source: KeysValues) -> Array:
        dtype = layer.config.dtype
        keys, values = (part.swapaxes(1, 2) for part in source)
        scores = product("rhid,rhjd->rhij", queries.swapaxes(1, 2), keys, dtype)
        scores += product("rihd,rijd->rihj", queries, self.relations.keys, dtype).swapaxes(1, 2)
        weights = jax.nn.softmax(jnp.where(self.mask[:, None], scores, MASKED))
        if self.noise is not None:
            columns = _columns(self.noise, layer.heads).transpose(0, 3, 2, 1)
            weights = layer.dropout(weights, self.noise, columns)
        related = product("rihj,rijd->rihd", weights.swapaxes(1, 2), self.relations.values, dtype)
        return product("rhij,rhjd->rhid", weights, values, dtype).swapaxes(1, 2) + related


class RelationAwareLayer(nn.Module):
    """It normalises before each branch. Its feed-forward part is no wider than its input."""

    config: LayerConfig
    heads: int

    @nn.compact
    def __call__(self, states: Array, read: RelationReader) -> Array:
        config = self.config

        def dropped(values: Array) -> Array:
            return Dropout(config.dropout)(values, read.noise)

        attention = Attention(config, self.heads, name="attention")
        normed = nn.LayerNorm(name="before_attention")(states)
        states += dropped(attention(normed, attention.keys_values(normed), read))
        normed = nn.LayerNorm(name="before_feed_forward")(states)
        hidden = dropped(nn.relu(Dense(config.width, config.dtype, name="expand")(normed)))
        return states + dropped(Dense(config.width, config.dtype, name="contract")(hidden))


class RelationAwareEncoder(nn.Module):
    """One layer, applied several times with the same weights and the same relations."""

    config: LayerConfig
    heads: int
    layers: int

    @nn.compact
    def __call__(
        self, states: Array, relations: KeysValues, words: Packed, train: bool = False
    ) -> Float[Array, "rows words width"]:
        layer = RelationAwareLayer(self.config, self.heads, name="layer")
        for depth in range(self.layers):
            # A mask depends on the module and the key, so only the key can vary it here.
            noise = words._replace(dropout_key=words.dropout_key + depth) if train else None
            states = layer(states, RelationReader(relations, same_owner(words, words), noise))
        return nn.LayerNorm(name="norm")(states)
