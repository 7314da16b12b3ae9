"""The interaction layer (Eq. 1-3), over whole graphs and one position at a time."""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.batching.packing import PADDING, Packed
from qdmr_jax.layers import kv_cache
from qdmr_jax.layers.attention import MASKED, KeysValues, causal_mask, same_owner
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.matmul import product
from qdmr_jax.models.transition.config import ModelConfig


class Projections(NamedTuple):
    """One side's queries (scaled), keys and values. The other side reads the last two."""

    queries: Array
    keys: Array
    values: Array


class Record(NamedTuple):
    """What later positions need of this one."""

    keys: Array
    values: Array
    question_row: Array | None  # only the literal layer pools earlier positions' rows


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


def _running_max(rows: Float[Array, "batch length width"], tokens: Packed) -> Array:
    """The maximum so far within each packed sequence."""

    def combine(earlier: tuple[Array, Array], later: tuple[Array, Array]) -> tuple[Array, Array]:
        (before, restarted), (after, restarts) = earlier, later
        return jnp.where(restarts, after, jnp.maximum(before, after)), restarted | restarts

    return jax.lax.associative_scan(combine, (rows, tokens.position[..., None] == 0), axis=1)[0]


def _pool_question_tokens(
    pooled: Float[Array, "batch graph width"],
    rows_of: Callable[[Int[Array, "batch graph block"]], Float[Array, "batch graph block width"]],
    in_question: Bool[Array, "batch graph question"],
) -> Float[Array, "batch graph width"]:
    """The maximum of `pooled` and the rows of all tokens in each position's own question.

    A row for every pair of tokens in a packed batch would cost a third of a training step. This
    takes a block of each question at a time, and stops after the longest.
    """
    start, length = in_question.argmax(axis=-1), in_question.sum(axis=-1)

    @jax.checkpoint
    def add_block(pooled: Array, offset: Array) -> tuple[Array, None]:
        # A question that has run out repeats its last token, which leaves a maximum as it is.
        last = jnp.maximum(length - 1, 0)[..., None]
        tokens = start[..., None] + jnp.minimum(offset + jnp.arange(kv_cache.BLOCK), last)
        return jax.lax.cond(
            offset < length.max(),
            lambda: jnp.maximum(pooled, rows_of(tokens).max(axis=2)),
            lambda: pooled,
        ), None

    return jax.lax.scan(add_block, pooled, jnp.arange(0, in_question.shape[-1], kv_cache.BLOCK))[0]


class Interaction(nn.Module):
    config: ModelConfig

    def setup(self) -> None:
        config = self.config
        self.question_side, self.graph_side = Side(config), Side(config)
        self.output = Dense(
            config.bart.d_model, config.dtype, use_bias=False, kernel_init=nn.initializers.zeros
        )

    def _final_state(self, graph_states: Array, pooled: Array) -> Array:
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

        # Eq. 1: position t attends over the question.
        scores = product("rtd,rqd->rtq", graph.queries, question.keys, dtype)
        weights = jax.nn.softmax(jnp.where(in_question, scores, MASKED))
        question_row = product("rtq,rqd->rtd", weights, question.values, dtype)
        if self.config.interaction == "literal":
            question_row = _running_max(question_row, graph_tokens)

        # Eq. 2: each question token attends over the graph's positions s <= t.
        all_scores = product("rqd,rsd->rqs", question.queries, graph.keys, dtype)

        def graph_rows(tokens: Int[Array, "rows graph block"]) -> Array:
            scores = jnp.take_along_axis(all_scores, tokens.swapaxes(1, 2), axis=1, mode="clip")
            weights = jax.nn.softmax(jnp.where(up_to_t[:, :, None], scores[:, None], MASKED))
            return product("rtqs,rsd->rtqd", weights, graph.values, dtype)

        # Eq. 3.
        is_real = graph_tokens.owner[..., None] != PADDING
        pooled = _pool_question_tokens(question_row, graph_rows, in_question & is_real)
        return self._final_state(graph_states, pooled)

    def step(
        self,
        graph_state: Float[Array, "rows width"],
        question: Projections,
        question_span: kv_cache.Span,
        past: Record,
        past_span: kv_cache.Span,
    ) -> tuple[Float[Array, "rows width"], Record]:
        """h_final at one position, with the question and the earlier positions in the cache."""
        graph = self.graph_side(graph_state)
        own = _one_head(graph.keys, graph.values)

        source = _one_head(question.keys, question.values)
        question_row = kv_cache.attend(graph.queries[:, None], source, question_span)[:, 0]
        record = Record(graph.keys, graph.values, None)
        if (earlier_rows := past.question_row) is not None:
            record = record._replace(question_row=question_row)
            question_row = past_span.fold(
                lambda pooled, slots, seen: _pool(
                    pooled, kv_cache.fetch(earlier_rows, slots), seen
                ),
                question_row,
            )

        earlier = _one_head(past.keys, past.values)

        def pool_question_tokens(
            pooled: Array, question_span: kv_cache.Span, past_span: kv_cache.Span, own: KeysValues
        ) -> Array:
            def add_block(pooled: Array, slots: Array, is_seen: Array) -> Array:
                queries = kv_cache.fetch(question.queries, slots)
                return _pool(pooled, kv_cache.attend(queries, earlier, past_span, own), is_seen)

            return question_span.fold(add_block, pooled)

        pooled = kv_cache.in_groups(
            pool_question_tokens, question_row, question_span, past_span, own
        )
        return self._final_state(graph_state, pooled), record


def _one_head(keys: Array, values: Array) -> KeysValues:
    return KeysValues(keys[:, None], values[:, None])


def _pool(pooled: Array, rows: Array, is_seen: Array) -> Array:
    return jnp.maximum(pooled, jnp.where(is_seen[..., None], rows, MASKED).max(axis=1))
