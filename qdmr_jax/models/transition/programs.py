"""The compiled programs of parsing: encode a batch of questions, search it, inspect a graph."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.int8 import Quantized, quantized
from qdmr_jax.layers.kv_cache import DeferredWrite, Span, over_short_spans
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.layers.used_rows import over_used_rows
from qdmr_jax.models.transition.examples import Batch
from qdmr_jax.models.transition.grammar import Grammar, graph_symbols, next_log_probs
from qdmr_jax.models.transition.incremental import (
    GraphRecord,
    IncrementalDecider,
    NodeTable,
    QuestionRecord,
)
from qdmr_jax.search.nested import Bounds, Result, Rows, Sizes, nested_search, write_slots

# Of questions and graphs. BREAK's means are 17 and 25 tokens, and a search that goes in circles
# on such a question is ended at about 120.
_USUAL_LENGTHS = ((32, 48), (72, 144))


class Questions(NamedTuple):
    """A batch of questions, as the search needs it."""

    span: Span  # where each lies among the encoded tokens
    grammar: Grammar
    tokens: Int[Array, " table"]  # all that any question's vocabulary has
    column: Int[Array, "tries nodes"]  # each trie node's place in `tokens`


def _encode(
    network: IncrementalDecider, length: int, params: Params, packed: Packed, used_rows: Array
) -> QuestionRecord:
    """The record is padded to `length` tokens, so that one search reads rows of any width."""

    def encode_rows(params: Params, rows: Packed) -> Any:
        return network.apply(variables(params), rows, method="encode")

    def padded(part: Array) -> Array:
        return jnp.pad(part, [(0, length - len(part))] + [(0, 0)] * (part.ndim - 1))

    return jax.tree.map(padded, over_used_rows(encode_rows, params, packed, used_rows))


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
    is_int8 = any(isinstance(value, Quantized) for value in params.values())
    embeddings = quantized(embeddings) if is_int8 else embeddings.astype(network.config.dtype)
    trie = questions.grammar.trie

    def step(deferred: DeferredWrite, rows: Rows) -> tuple[Array, DeferredWrite]:
        cache, at = write_slots(*deferred), rows.question
        symbol, own = graph_symbols(questions.grammar, rows), questions.grammar.trie_of(rows)
        table = NodeTable(embeddings, bias, questions.column[own], trie.in_softmax[own])

        def decide(question: Span, past: Span) -> Any:
            return apply(symbol, rows.step, encoded, question, cache, past, table, method="step")

        spans = (
            Span(
                questions.span.slots[at], jnp.where(rows.is_padding, 1, questions.span.length[at])
            ),
            Span(rows.history, jnp.where(rows.is_padding, 0, rows.position)),
        )
        nodes, edges, record = over_short_spans(decide, spans, _USUAL_LENGTHS)
        log_probs = next_log_probs(questions.grammar, rows, nodes, edges)
        return log_probs, DeferredWrite(cache, record, rows.first_slot)

    result, deferred = nested_search(step, DeferredWrite.start(cache, sizes.chunk), bounds, sizes)
    return result, deferred.cache


def _inspect(network: IncrementalDecider, params: Params, batch: Batch) -> tuple[Array, Array]:
    """The last layer's cross-attention, averaged over its heads, and the edge probabilities."""
    state: Any = network.apply(variables(params), batch, mutable="intermediates")[1]
    sown = state["intermediates"]
    last_layer = sown[network.BACKBONE[0]][f"decoder_{network.config.bart.decoder_layers - 1}"]
    return last_layer["cross_attention"]["weights"][0].mean(axis=1), jnp.exp(sown["edges"][0])


encode = StoredProgram(_encode, static=2)
search = StoredProgram(_search, static=2, donate_argnames="cache", on_one_core=True)
inspect = StoredProgram(_inspect, static=1)
