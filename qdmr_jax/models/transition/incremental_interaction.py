"""The interaction layer (Eq. 1-3) at one position, over a cache."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from qdmr_jax.layers import kv_cache
from qdmr_jax.layers.attention import MASKED, KeysValues
from qdmr_jax.models.transition.interaction import Interaction, Projections


class Record(NamedTuple):
    """What later positions need of this one."""

    keys: Array
    values: Array
    question_row: Array | None  # only the literal layer pools earlier positions' rows


def interact(
    layer: Interaction,
    graph_state: Float[Array, "rows width"],
    question: Projections,
    question_span: kv_cache.Span,
    past: Record,
    past_span: kv_cache.Span,
) -> tuple[Float[Array, "rows width"], Record]:
    """h_final at one position, with the question and the earlier positions in the cache."""
    graph = layer.graph_side(graph_state)
    own = _one_head(graph.keys, graph.values)

    source = _one_head(question.keys, question.values)
    question_row = kv_cache.attend(graph.queries[:, None], source, question_span)[:, 0]
    record = Record(graph.keys, graph.values, None)
    if (earlier_rows := past.question_row) is not None:
        record = record._replace(question_row=question_row)
        question_row = past_span.fold(
            lambda pooled, slots, seen: _pool(pooled, kv_cache.fetch(earlier_rows, slots), seen),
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

    pooled = kv_cache.in_groups(pool_question_tokens, question_row, question_span, past_span, own)
    return layer.final_state(graph_state, pooled), record


def _one_head(keys: Array, values: Array) -> KeysValues:
    return KeysValues(keys[:, None], values[:, None])


def _pool(pooled: Array, rows: Array, is_seen: Array) -> Array:
    return jnp.maximum(pooled, jnp.where(is_seen[..., None], rows, MASKED).max(axis=1))
