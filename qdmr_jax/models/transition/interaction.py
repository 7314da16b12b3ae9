"""The interaction layer (section 2.3), which joins the question's states with the graph's."""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from qdmr_jax.batching.packing import PADDING, Packed
from qdmr_jax.layers.attention import causal_mask, same_owner
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.own_tokens import over_own_tokens
from qdmr_jax.models.transition import equations
from qdmr_jax.models.transition.config import ModelConfig


class Projections(NamedTuple):
    """One side's queries (scaled), keys and values. The other side reads the last two."""

    queries: Array
    keys: Array
    values: Array


class Side(nn.Module):
    config: ModelConfig

    @nn.compact
    def __call__(self, states: Float[Array, "*batch width"]) -> Projections:
        width = states.shape[-1]
        queries, keys, values = (
            Dense(width, self.config.dtype, use_bias=False, name=name)(states)
            for name in ("query", "key", "value")
        )
        return Projections(queries * width**-0.5, keys, values)


class Interaction(nn.Module):
    config: ModelConfig

    def setup(self) -> None:
        config = self.config
        self.question_side, self.graph_side = Side(config), Side(config)
        self.output = Dense(
            config.bart.d_model, config.dtype, use_bias=False, kernel_init=nn.initializers.zeros
        )

    def final_state(self, graph_states: Array, pooled: Array) -> Array:
        if self.config.interaction == "literal":
            return pooled
        # The pooled vector alone would discard what the pretrained decoder knows.
        return graph_states + self.output(pooled)

    def __call__(
        self,
        question_states: Float[Array, "rows question width"],
        question_tokens: Packed,
        graph_states: Float[Array, "rows graph width"],
        graph_tokens: Packed,
    ) -> Float[Array, "rows graph width"]:
        """h_final at every graph position t, from the positions up to t alone."""
        dtype = self.config.dtype
        question, graph = self.question_side(question_states), self.graph_side(graph_states)
        in_question, up_to_t = same_owner(graph_tokens, question_tokens), causal_mask(graph_tokens)
        is_real = graph_tokens.owner[..., None] != PADDING

        eq_1 = equations.attend_to_question(
            graph.queries, question.keys, question.values, in_question, dtype
        )
        if self.config.interaction == "literal":  # it pools Eq. 1 of the earlier positions too
            eq_1 = jnp.broadcast_to(eq_1[:, None], (*up_to_t.shape, eq_1.shape[-1]))
            eq_1_counts = up_to_t
        else:
            eq_1, eq_1_counts = eq_1[:, :, None], jnp.ones_like(is_real)

        def pooled(own_tokens: Array, is_own: Array) -> Array:
            eq_2 = equations.attend_to_graph(
                question.queries, graph.keys, graph.values, own_tokens, up_to_t, dtype
            )
            attended = jnp.concatenate([eq_1, eq_2], axis=2)
            return equations.pool(attended, jnp.concatenate([eq_1_counts, is_own], axis=2))

        return self.final_state(graph_states, over_own_tokens(pooled, in_question & is_real))
