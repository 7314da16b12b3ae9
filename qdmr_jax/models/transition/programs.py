"""The compiled programs of parsing: encode a batch of questions, search it, inspect a graph."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.kv_cache import DeferredWrite, Span
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.models.transition.examples import Batch
from qdmr_jax.models.transition.grammar import Grammar, graph_symbols, next_log_probs
from qdmr_jax.models.transition.incremental import (
    GraphRecord,
    IncrementalDecider,
    NodeTable,
    QuestionRecord,
)
from qdmr_jax.search.nested import Bounds, Result, Rows, Sizes, nested_search, write_slots


class Questions(NamedTuple):
    """A batch of questions, as the search needs it."""

    span: Span  # where each lies among the encoded tokens
    grammar: Grammar
    tokens: Int[Array, " table"]  # all that any question's vocabulary has
    column: Int[Array, "questions nodes"]  # each trie node's place in `tokens`


def _encode(
    network: IncrementalDecider, params: Params, packed: Packed, used_rows: Array
) -> QuestionRecord:
    """Encodes a row at a time, so that a part-filled batch costs only its part."""
    rows, width = packed.ids.shape

    @jax.jit  # so that it is traced once, not again for its shape
    def encode_row(params: Params, row: Packed) -> Any:
        return network.apply(variables(params), row, method="encode")

    def row_at(index: Array) -> Packed:
        return jax.tree.map(lambda part: part[index][None], packed)

    empty = jax.tree.map(
        lambda part: jnp.zeros((rows * width, *part.shape[1:]), part.dtype),
        encode_row.eval_shape(params, row_at(jnp.array(0))),
    )
    return jax.lax.fori_loop(
        0,
        used_rows,
        lambda index, store: write_slots(store, encode_row(params, row_at(index)), index * width),
        empty,
    )


def _search(
    network: IncrementalDecider,
    sizes: Sizes,
    params: Params,
    encoded: QuestionRecord,
    questions: Questions,
    bounds: Bounds,
    cache: GraphRecord,
) -> tuple[Result, GraphRecord]:
    apply: Any = functools.partial(network.apply, variables(params))
    embeddings, bias = apply(questions.tokens, method="node_table")
    embeddings = embeddings.astype(network.config.dtype)
    trie = questions.grammar.trie

    def step(deferred: DeferredWrite, rows: Rows) -> tuple[Array, DeferredWrite]:
        cache = write_slots(*deferred)
        at = rows.question
        nodes, edges, record = apply(
            graph_symbols(questions.grammar, rows),
            rows.step,
            encoded,
            Span(
                questions.span.slots[at], jnp.where(rows.is_padding, 1, questions.span.length[at])
            ),
            cache,
            Span(rows.history, jnp.where(rows.is_padding, 0, rows.position)),
            NodeTable(embeddings, bias, questions.column[at], trie.in_softmax[at]),
            method="step",
        )
        log_probs = next_log_probs(questions.grammar, rows, nodes, edges)
        return log_probs, DeferredWrite(cache, record, rows.first_slot)

    result, deferred = nested_search(step, DeferredWrite.start(cache, sizes.chunk), bounds, sizes)
    return result, deferred.cache


def _inspect(network: IncrementalDecider, params: Params, batch: Batch) -> tuple[Array, Array]:
    """The last layer's cross-attention, averaged over its heads, and the edge probabilities."""
    state: Any = network.apply(variables(params), batch, mutable="intermediates")[1]
    sown = state["intermediates"]
    last_layer = sown["bart"][f"decoder_{network.config.bart.decoder_layers - 1}"]
    return last_layer["cross_attention"]["weights"][0].mean(axis=1), jnp.exp(sown["edges"][0])


encode = StoredProgram(_encode, static=1)
search = StoredProgram(_search, static=2, donate_argnames="cache")
inspect = StoredProgram(_inspect, static=1)
