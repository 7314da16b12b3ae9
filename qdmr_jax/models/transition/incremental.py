"""The decider one symbol at a time, over a cache: the quick form of equations.py.

reference.py checks that the two agree.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers import kv_cache
from qdmr_jax.layers.attention import KeysValues
from qdmr_jax.layers.int8 import Quantized
from qdmr_jax.layers.matmul import weights_first
from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.equations import edge_log_probs
from qdmr_jax.models.transition.examples import FIRST_TOKEN_NODE
from qdmr_jax.models.transition.incremental_interaction import Record, interact
from qdmr_jax.models.transition.interaction import Projections
from qdmr_jax.models.transition.symbols import NEXT_STEP


class QuestionRecord(NamedTuple):
    """What decoding needs of each question token. Stored once, however many hypotheses read it."""

    layers: list[KeysValues]
    interaction: Projections | None


class GraphRecord(NamedTuple):
    """What later positions need of each graph position."""

    layers: list[KeysValues]
    interaction: Record | None
    state: Array  # in parts, like a key, since a CPU sums a long row slowly
    in_step: Array  # the step whose mean state it counts towards; -1 for [Ai]


class NodeTable(NamedTuple):
    """The output embeddings of a batch of questions, and each row's own among them."""

    embeddings: Float[Array, "table width"] | Quantized
    bias: Float[Array, " table"]
    column: Int[Array, "rows nodes"]
    in_softmax: Bool[Array, "rows nodes"]


def empty_graph_cache(config: ModelConfig, slots: int, device: jax.Device | None) -> GraphRecord:
    bart = config.bart

    def zeros(*shape: int) -> Array:
        return kv_cache.zeros((slots, *shape), kv_cache.stored_type(config.dtype), device)

    width, heads = bart.d_model, bart.decoder_attention_heads
    per_head = (heads, width // heads)
    question_row = zeros(width) if config.interaction == "literal" else None
    record = Record(zeros(width), zeros(width), question_row)
    return GraphRecord(
        [KeysValues(zeros(*per_head), zeros(*per_head)) for _ in range(bart.decoder_layers)],
        None if config.interaction == "none" else record,
        zeros(*per_head),
        kv_cache.zeros((slots,), "int32", device),
    )


class IncrementalDecider(Decider):
    def encode(self, questions: Packed) -> QuestionRecord:
        """A record for each token, the rows end to end."""
        states = self.backbone.encode(questions).reshape(questions.ids.size, -1)
        interacts = self.config.interaction != "none"
        record = QuestionRecord(
            self.backbone.source_keys_values(states),
            self.interaction.question_side(states) if interacts else None,
        )
        return kv_cache.to_stored(record, self.config.dtype)

    def _step_node_log_probs(self, final: Array, table: NodeTable) -> Float[Array, "rows nodes"]:
        logits = weights_first(table.embeddings, final, self.config.dtype) + table.bias
        own = jnp.take_along_axis(logits, FIRST_TOKEN_NODE + table.column, axis=1, mode="clip")
        logits = jnp.concatenate([logits[:, :FIRST_TOKEN_NODE], own], axis=1)
        counts = jnp.pad(table.in_softmax, ((0, 0), (FIRST_TOKEN_NODE, 0)), constant_values=True)
        return logits - jax.nn.logsumexp(logits, axis=1, where=counts, keepdims=True)

    def _step_edge_logits(self, final: Array, past: GraphRecord, span: kv_cache.Span) -> Array:
        if not self.config.pointer:
            return self.static_edge_logits(final)
        query = self.pointer_query(final).reshape(-1, 1, *past.state.shape[1:])

        def add_block(
            sums: tuple[Array, Array], slots: Array, is_seen: Array
        ) -> tuple[Array, Array]:
            by_part = kv_cache.inner_product(query, kv_cache.fetch(past.state, slots))
            scores = by_part.sum(axis=-1, keepdims=True)
            in_step = jax.nn.one_hot(jnp.where(is_seen, past.in_step[slots], -1), MAX_STEPS)
            return sums[0] + (scores * in_step).sum(axis=1), sums[1] + in_step.sum(axis=1)

        total, count = span.fold(add_block, (jnp.zeros((len(final), MAX_STEPS)),) * 2)
        return total / jnp.maximum(count, 1)

    def step(
        self,
        symbol: Int[Array, " rows"],
        step: Int[Array, " rows"],
        question: QuestionRecord,
        question_span: kv_cache.Span,
        past: GraphRecord,
        past_span: kv_cache.Span,
        table: NodeTable,
    ) -> tuple[Float[Array, "rows nodes"], Float[Array, "rows steps"], GraphRecord]:
        """The log-probabilities of Eq. 4 and Eq. 5 after `symbol`, and its record."""
        state, layers = self.backbone.decode_step(
            self.embed(symbol, step),
            past_span.length,
            question.layers,
            [kv_cache.HistoryReader(layer, past_span) for layer in past.layers],
            kv_cache.SourceReader(question_span),
        )
        final, interacted = state, None
        if question.interaction and past.interaction:
            final, interacted = interact(
                self.interaction,
                state,
                question.interaction,
                question_span,
                past.interaction,
                past_span,
            )
        in_parts = state.reshape(-1, *past.state.shape[1:])
        record = GraphRecord._make(
            (
                *kv_cache.to_stored((layers, interacted, in_parts), self.config.dtype),
                jnp.where(symbol == NEXT_STEP, -1, step),
            )
        )
        edges = edge_log_probs(self._step_edge_logits(final, past, past_span), step)
        return self._step_node_log_probs(final, table), edges, record
