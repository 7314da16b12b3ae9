"""The decider (sections 2.3-2.5): scores what may follow a question and a partial graph."""

from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.backbones.bart import Bart
from qdmr_jax.layers.attention import causal_mask
from qdmr_jax.layers.dense import Dense, normal_init
from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.transition import equations
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.examples import (
    EVERY_EXAMPLE,
    FIRST_TOKEN_NODE,
    REFERENCE_NODE,
    Batch,
)
from qdmr_jax.models.transition.interaction import Interaction
from qdmr_jax.models.transition.symbols import FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP


def _pick(values: Float[Array, "*batch options"], index: Int[Array, "*batch"]) -> Array:
    return jnp.take_along_axis(values, index[..., None], axis=-1, mode="clip")[..., 0]


class Decider(nn.Module):
    # The encoder and decoder, after the name that their parameters go under.
    BACKBONE: ClassVar[tuple[str, type[Bart]]] = "bart", Bart

    config: ModelConfig

    @property
    def backbone(self) -> Bart:
        return getattr(self, self.BACKBONE[0])

    def setup(self) -> None:
        config, zeros = self.config, nn.initializers.zeros
        width = config.bart.d_model
        setattr(self, self.BACKBONE[0], self.BACKBONE[1](config))
        self.step_inputs = self.param("step_inputs", normal_init, (MAX_STEPS, width))
        self.reference_inputs = self.param("reference_inputs", normal_init, (MAX_STEPS, width))
        self.symbol_outputs = self.param("symbol_outputs", normal_init, (FIRST_TOKEN_NODE, width))
        self.node_bias = self.param(
            "node_bias", zeros, (FIRST_TOKEN_NODE + config.bart.vocab_size,)
        )
        if config.interaction != "none":
            self.interaction = Interaction(config)
        if config.pointer:
            self.bilinear = Dense(width, config.dtype, use_bias=False, kernel_init=zeros)
        else:
            self.reference_outputs = self.param(
                "reference_outputs", normal_init, (MAX_STEPS, width)
            )

    def embed(
        self, symbol: Int[Array, "*batch"], step: Int[Array, "*batch"]
    ) -> Float[Array, "*batch width"]:
        """The graph encoder's input. [Ai] carries its own number, and #j the number it names."""
        token = self.backbone.embed(jnp.maximum(symbol - FIRST_TOKEN, 0))
        reference = self.reference_inputs[jnp.clip(symbol - FIRST_REFERENCE, 0, MAX_STEPS - 1)]
        embedded = jnp.where((symbol >= FIRST_TOKEN)[..., None], token, reference)
        return jnp.where((symbol == NEXT_STEP)[..., None], self.step_inputs[step], embedded)

    def node_table(self, tokens: Int[Array, "*rows tokens"]) -> tuple[Array, Array]:
        """W^P and b^P (Eq. 4), for [A], [END], #R and these rows of the tied embedding."""
        symbols = jnp.broadcast_to(jnp.arange(FIRST_TOKEN_NODE), (*tokens.shape[:-1], 3))
        table = jnp.concatenate(
            [self.symbol_outputs[symbols], self.backbone.embed(tokens)], axis=-2
        )
        return table, self.node_bias[jnp.concatenate([symbols, FIRST_TOKEN_NODE + tokens], axis=-1)]

    def pointer_query(self, final: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        """W^ref h_final (Eq. 5), scaled so that the first updates do not saturate the softmax."""
        return self.bilinear(final) * (4 / final.shape[-1])

    def static_edge_logits(self, final: Float[Array, "*batch width"]) -> Array:
        """The ablation of Eq. 5: #1, #2, ... are fixed tokens, whatever those steps say."""
        return final @ self.reference_outputs.T

    def _node_log_probs(self, final: Array, batch: Batch) -> Float[Array, "rows length nodes"]:
        if batch.vocabulary.size:
            tokens, padding = batch.vocabulary, ((0, 0), (FIRST_TOKEN_NODE, 0))
            owner = jnp.pad(batch.vocabulary_owner, padding, constant_values=EVERY_EXAMPLE)[:, None]
            is_allowed = (owner == EVERY_EXAMPLE) | (owner == batch.graph.owner[..., None])
        else:
            tokens, is_allowed = jnp.arange(self.config.bart.vocab_size), jnp.ones((1, 1, 1), bool)
        table, bias = self.node_table(tokens)
        return equations.node_log_probs(final, table, bias, is_allowed, self.config.dtype)

    def _edge_logits(self, final: Array, states: Array, batch: Batch) -> Array:
        if not self.config.pointer:
            return self.static_edge_logits(final)
        is_seen = causal_mask(batch.graph) & (batch.graph.ids != NEXT_STEP)[:, None]
        query, in_step = self.pointer_query(final), jax.nn.one_hot(batch.step, MAX_STEPS)
        return equations.edge_logits(query, states, is_seen, in_step, self.config.dtype)

    def distributions(
        self, batch: Batch, train: bool = False
    ) -> tuple[Float[Array, "rows length nodes"], Float[Array, "rows length steps"]]:
        """The log-probabilities of Eq. 4 and Eq. 5 at each position, under teacher forcing."""
        question_states = self.backbone.encode(batch.question, train)
        embedded = self.embed(batch.graph.ids, batch.step)
        states = self.backbone.decode(embedded, batch.graph, question_states, batch.question, train)
        final = states
        if self.config.interaction != "none":
            final = self.interaction(question_states, batch.question, states, batch.graph)
        edges = equations.edge_log_probs(self._edge_logits(final, states, batch), batch.step)
        self.sow("intermediates", "edges", edges)
        return self._node_log_probs(final, batch), edges

    def __call__(self, batch: Batch, train: bool = False) -> Float[Array, "rows length"]:
        """The log-probability of each target symbol. An action's sum is its confidence (Eq. 6)."""
        nodes, edges = self.distributions(batch, train)
        node, edge = _pick(nodes, batch.target_node), _pick(edges, batch.target - FIRST_REFERENCE)
        return node + jnp.where(batch.target_node == REFERENCE_NODE, edge, 0)
