"""A slow search that recomputes every position from equations.py, and so follows any edit to it."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.batching.packing import PADDING, Packed, round_up
from qdmr_jax.layers.compilation import Program, StoredProgram
from qdmr_jax.layers.kv_cache import Span
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.limits import MAX_GRAPH_TOKENS
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.examples import (
    EVERY_EXAMPLE,
    FIRST_TOKEN_NODE,
    Batch,
    EncodedExample,
    Widths,
    pack_batch,
)
from qdmr_jax.models.transition.grammar import graph_symbols, next_log_probs
from qdmr_jax.models.transition.incremental import IncrementalDecider, NodeTable, empty_graph_cache
from qdmr_jax.models.transition.params import random_params
from qdmr_jax.models.transition.programs import Questions
from qdmr_jax.models.transition.requests import SINGLE, Request, Shape, to_arrays
from qdmr_jax.models.transition.searcher import Encoded, PackedRequests, Searcher
from qdmr_jax.models.transition.symbols import END, FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP
from qdmr_jax.search.nested import Bounds, Result, Rows, Sizes, nested_search, write_slots
from qdmr_jax.search.settings import Settings

_LENGTHS = (40, MAX_GRAPH_TOKENS)  # most graphs fit the first, which costs a sixth as much
_SLOTS = 16_384


def _search(
    network: Decider,
    sizes: Sizes,
    params: Params,
    asked: Packed,
    questions: Questions,
    bounds: Bounds,
) -> Result:
    """For one question, a hypothesis at a time. The cache is only each slot's symbol."""
    column, in_softmax = questions.column[0], questions.grammar.trie.in_softmax[0]
    is_own = jnp.zeros(len(questions.tokens), bool).at[column].max(in_softmax)
    vocabulary = questions.tokens[None], jnp.where(is_own, EVERY_EXAMPLE, PADDING)[None]

    def last_position(length: int, symbols: Array, last: Array) -> tuple[Array, Array]:
        ids, position = symbols[:, :length], jnp.arange(length)[None]
        graph = Packed(ids, jnp.where(position <= last, 0, PADDING), position, None)
        step = jnp.where(position <= last, jnp.cumsum(ids == NEXT_STEP, axis=1) - 1, 0)
        batch = Batch(asked, graph, step, None, None, None, *vocabulary)
        found: Any = network.apply(variables(params), batch, method="distributions")
        return found[0][:, last], found[1][:, last]

    def step(by_slot: Array, rows: Rows) -> tuple[Array, Array]:
        symbol, last = graph_symbols(questions.grammar, rows), rows.position[0]
        nodes, edges = jax.lax.switch(
            jnp.searchsorted(jnp.array(_LENGTHS), last + 1),
            [functools.partial(last_position, length) for length in _LENGTHS],
            by_slot[rows.history].at[:, last].set(symbol),
            last,
        )
        nodes = nodes[:, jnp.concatenate([jnp.arange(FIRST_TOKEN_NODE), FIRST_TOKEN_NODE + column])]
        log_probs = next_log_probs(questions.grammar, rows, nodes, edges)
        return log_probs, write_slots(by_slot, symbol, rows.first_slot)

    return nested_search(step, jnp.zeros(sizes.slots, jnp.int32), bounds, sizes)[0]


_program = StoredProgram(_search, static=2)


class ReferenceSearcher(Searcher):
    def _shapes_for(self, request: Request, settings: Settings) -> list[Shape]:
        return [SINGLE._replace(width=round_up(len(request.tokens), 48), slots=_SLOTS, chunk=1)]

    def _encode(self, rows: PackedRequests, shape: Shape) -> Encoded:
        return Encoded(rows[0], shape, *to_arrays(rows, shape))

    def _search(self, batch: Encoded, sizes: Sizes, bounds: Bounds) -> Result:
        inputs = (batch.record, batch.questions, bounds)
        return jax.device_get(_program(self._network, sizes, self._params, *inputs))


def _largest_gap(network: IncrementalDecider, params: Params, batch: Batch) -> Array:
    """Between the two forms' probabilities, over one example."""
    apply: Any = functools.partial(network.apply, variables(params))
    asked, length = batch.question.ids.shape[1], batch.graph.ids.shape[1]
    question = (
        apply(batch.question, method="encode"),
        Span(batch.question.position, jnp.array([asked])),
    )
    columns = jnp.arange(batch.vocabulary.shape[1])[None]
    embeddings, bias = apply(batch.vocabulary[0], method="node_table")
    table = NodeTable(embeddings, bias, columns, columns >= 0)

    def step(cache: Any, at: Array) -> tuple[Any, tuple[Array, Array]]:
        past = Span(batch.graph.position, at[None])
        inputs = (batch.graph.ids[:, at], batch.step[:, at], *question, cache, past, table)
        nodes, edges, record = apply(*inputs, method="step")
        return write_slots(cache, record, at), (nodes[0], edges[0])

    cache = empty_graph_cache(network.config, length, None)
    quick, plain = (
        jax.lax.scan(step, cache, jnp.arange(length))[1],
        apply(batch, method="distributions"),
    )
    gaps = (jnp.exp(one) - jnp.exp(other[0]) for one, other in zip(quick, plain, strict=True))
    return jnp.max(jnp.array([abs(gap).max() for gap in gaps]))


def forms_agree(network: IncrementalDecider) -> bool:
    """Whether incremental.py gives what equations.py does, on a miniature with random weights."""
    miniature = BartConfig(8, 8, 1, 1, 2, 2, 8, 8, max_position_embeddings=16)
    changes: dict[str, Any] = {"bart": miniature, "lora_rank": 0, "dropout": 0, "dtype": "float32"}
    return _agree(network.clone(config=dataclasses.replace(network.config, **changes)))


@functools.cache
def _agree(network: IncrementalDecider) -> bool:
    random, shapes = np.random.default_rng(0), jax.eval_shape(lambda: random_params(network, 0))
    params = {
        path: random.normal(path.endswith("scale"), 0.4, like.shape).astype(np.float32)
        for path, like in shapes.items()
    }
    word, other = FIRST_TOKEN + 4, FIRST_TOKEN + 5
    graph = [
        word,
        other,
        NEXT_STEP,
        other,
        FIRST_REFERENCE,
        NEXT_STEP,
        word,
        FIRST_REFERENCE + 1,
        END,
    ]
    example = EncodedExample([0, 3, 4, 5, 2], graph, [])
    batch = pack_batch([[example]], Widths(5, len(graph), 3), [3, 4, 5])
    try:
        return bool(Program(_largest_gap, static_argnames="network")(network, params, batch) < 1e-4)
    except (
        TypeError,
        ValueError,
        AttributeError,
    ):  # an edit can leave the quick form unable to run
        return False
