"""One LSTM writes every node. A child starts from the state that called for it.

The original writes breadth first. No node reads what its children wrote, so depth first gives the
same probabilities, and needs only a stack of the open nodes' starting states.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.recurrent import Lstm, LstmState, is_first, linear, unroll
from qdmr_jax.layers.recurrent_attention import Memory
from qdmr_jax.models.cwq_shared.parts import (
    FIRST_MARK,
    Embedding,
    OneWayEncoder,
    Readout,
    Sizes,
    chosen,
    moved,
    new_stack,
)
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch
from qdmr_jax.models.cwq_shared.vocabulary import QUESTION

# As inputs, they are a child's start token, and the parent's token for the child that has ended.
OPEN, CLOSE = FIRST_MARK, FIRST_MARK + 1


class TreeState(NamedTuple):
    lstm: LstmState
    starts: LstmState  # stacks, with the present node's on top


class Seq2Tree(nn.Module):
    config: Sizes

    def setup(self) -> None:
        config = self.config
        self.encoder = OneWayEncoder(config)
        self.words = Embedding(config.vocabulary_size, config.word_width)
        self.dropout, self.cell_dropout = Dropout(config.dropout), Dropout(config.dropout)
        self.lstm = Lstm(config.width, config.dtype)
        self.feed = linear(4 * config.width, config.dtype, use_bias=False)
        self.readout = Readout(config, config.vocabulary_size)

    def _encode(self, question: Packed, readers: Packed) -> tuple[Memory, TreeState]:
        memory, final = self.encoder(question, readers)
        return memory, TreeState(final, jax.tree.map(new_stack, final))

    def _advance(
        self, state: TreeState, given: tuple[Array, Array, Array | float]
    ) -> tuple[TreeState, Array]:
        token, projected, kept = given
        opens, closes = token == OPEN, token == CLOSE
        pairs = list(zip(*state, strict=True))
        # The parent goes on from the state in which it called for the child.
        resumed = [jnp.where(closes[..., None], stack[..., 0, :], own) for own, stack in pairs]
        starts = LstmState(*(moved(stack, own, opens, closes) for own, stack in pairs))
        parent = self.feed(starts.hidden[..., 0, :])
        lstm = self.lstm.step(LstmState(*resumed), projected + parent, kept)
        return TreeState(lstm, starts), lstm.hidden

    def __call__(self, batch: Batch) -> Float[Array, "rows length"]:
        tokens, columns = batch[TARGET]
        memory, start = self._encode(batch[QUESTION].tokens, tokens)
        projected = self.lstm.project(self.dropout(self.words(tokens.ids), tokens))
        kept = self.cell_dropout(jnp.ones_like(start.lstm.cell), tokens)
        given = (tokens.ids, projected, kept)
        hidden = unroll(self, Seq2Tree._advance, start, given, is_first(tokens))
        return chosen(self.readout(hidden, memory, tokens)[0], columns["next"])

    def start(self, given: Batch) -> tuple[Memory, TreeState]:
        return self._encode(given[QUESTION].tokens, given[QUESTION].first)

    def step(self, memory: Memory, state: TreeState, token: Array) -> tuple[Array, TreeState]:
        state, hidden = self._advance(state, (token, self.lstm.project(self.words(token)), 1.0))
        return self.readout(hidden, memory, None)[0], state
