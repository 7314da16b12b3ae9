"""Adds the probabilities of copying a source's positions to those of the words that they hold.

The extended vocabulary has an entry more for each position. A word outside the vocabulary takes the
entry of the first position that holds it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

_TINY = 1e-30  # keeps a logarithm finite


class NextWord(NamedTuple):
    """The distribution of the next word, in its parts.

    If one softmax covers words and positions, `vocabulary` is its first part and `generate` is 1.
    """

    vocabulary: Float[Array, "rows length words"]  # log P_vocab
    generate: Float[Array, "rows length"]  # 1 - P_copy
    copy: Float[Array, "rows length source"]  # P_copy times the attention
    offered: Int[Array, "rows source"]  # each source word's place in the extended vocabulary

    def log_probs(self) -> Float[Array, "rows length extended"]:
        """Only the offered words leave the logarithm, since the rest gain nothing by copying."""
        at = self.offered[:, None]
        known = jnp.take_along_axis(self.vocabulary, at, -1, fill_value=-jnp.inf)
        is_same = at == self.offered[..., None]
        copied = jnp.matmul(self.copy, is_same.astype(self.copy.dtype), precision="highest")
        offered = jnp.log(self.generate[..., None] * jnp.exp(known) + copied)
        generated = jnp.log(self.generate)[..., None] + self.vocabulary
        extended = jnp.concatenate([generated, jnp.full_like(self.copy, -jnp.inf)], axis=-1)
        replace = jax.vmap(lambda row, at, values: row.at[:, at].set(values))
        return replace(extended, self.offered, offered)

    def log_prob(self, target: Int[Array, "rows length"]) -> Float[Array, "rows length"]:
        """The target's entry of `log_probs`, without forming the rest."""
        known = jnp.take_along_axis(self.vocabulary, target[..., None], -1, fill_value=-jnp.inf)
        copied = self.copy.sum(axis=-1, where=self.offered[:, None] == target[..., None])
        return jnp.log(self.generate * jnp.exp(known[..., 0]) + copied + _TINY)
