"""The paper's baseline: plain BART, which writes the decomposition as text.

To the loss and the search, that text is a single action. `</s>` starts and ends it, and the
decider's other symbols, [Ai] and #R, have no probability.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.backbones.bart import Bart
from qdmr_jax.layers.attention import MASKED
from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.bart_seq2seq.config import BaselineConfig
from qdmr_jax.models.transition.examples import FIRST_TOKEN_NODE
from qdmr_jax.models.transition.incremental import IncrementalDecider
from qdmr_jax.models.transition.symbols import END, FIRST_TOKEN


class Baseline(IncrementalDecider):
    config: BaselineConfig

    def setup(self) -> None:
        self.bart = Bart(self.config)
        shape = (self.config.bart.vocab_size,)
        self.token_bias = self.param("token_bias", nn.initializers.zeros, shape)

    def embed(
        self, symbol: Int[Array, "*batch"], step: Int[Array, "*batch"]
    ) -> Float[Array, "*batch width"]:
        token = jnp.where(symbol < FIRST_TOKEN, self.config.end_token, symbol - FIRST_TOKEN)
        return self.bart.embed(token)

    def node_table(self, tokens: Int[Array, "*rows tokens"]) -> tuple[Array, Array]:
        """The tied embedding, with `</s>` in the column of [END] and not in its own."""
        end = self.config.end_token
        columns = jnp.concatenate(
            [jnp.full((*tokens.shape[:-1], FIRST_TOKEN_NODE), end), tokens], -1
        )
        is_open = (columns != end).at[..., END].set(True)
        return self.bart.embed(columns), jnp.where(is_open, self.token_bias[columns], MASKED)

    def static_edge_logits(self, final: Float[Array, "*batch width"]) -> Array:
        return jnp.zeros((*final.shape[:-1], MAX_STEPS))
