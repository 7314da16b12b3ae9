"""An LSTM that writes a word or copies one from the question. It has no coverage."""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.recurrent import BiLstm, Lstm, LstmState, linear
from qdmr_jax.layers.recurrent_attention import AdditiveAttention, Attended, Memory
from qdmr_jax.models.cwq_shared.parts import (
    CopyGate,
    Embedding,
    Keyed,
    Sizes,
    joined,
    unroll_attending,
)
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch, Rows
from qdmr_jax.models.cwq_shared.vocabulary import QUESTION


@dataclasses.dataclass(frozen=True, kw_only=True)
class PointerGeneratorConfig(Sizes):
    writes: str


class State(NamedTuple):
    lstm: LstmState
    context: Float[Array, "rows length both"]


class Advanced(NamedTuple):
    attended: Attended
    lstm: LstmState
    inputs: Float[Array, "rows length word_width"]


class PointerGenerator(nn.Module):
    config: PointerGeneratorConfig

    def setup(self) -> None:
        config, dtype = self.config, self.config.dtype
        self.words = Embedding(config.vocabulary_size, config.word_width)
        self.dropouts = [Dropout(config.dropout) for _ in range(3)]
        self.encoder = BiLstm(config.width, dtype)
        self.reduce = [linear(config.width, dtype) for _ in LstmState._fields]
        self.feed = linear(config.word_width, dtype)
        self.lstm = Lstm(config.width, dtype)
        self.attention = AdditiveAttention(2 * config.width, dtype)
        self.mix = linear(config.width, dtype)
        self.output = linear(config.vocabulary_size, dtype)
        self.gate = CopyGate(dtype)

    def _encode(self, question: Rows, readers: Packed) -> tuple[Keyed, State]:
        tokens = question.tokens
        states = self.encoder(self.dropouts[0](self.words(tokens.ids), tokens), tokens)
        final = zip(self.reduce, states.final(tokens, readers), strict=True)
        lstm = LstmState(*(nn.relu(reduce(part)) for reduce, part in final))
        memory = Memory(states.hidden, same_owner(readers, tokens))
        source = Keyed(memory, self.attention.keys(memory.states), question.columns["offered"])
        return source, State(lstm, jnp.zeros_like(joined(*lstm)))

    def _advance(self, source: Keyed, state: State, embedded: Array) -> tuple[State, Advanced]:
        """Eq. 1 to 3."""
        inputs = self.feed(joined(embedded, state.context))
        lstm = self.lstm.step(state.lstm, self.lstm.project(inputs))
        attended = self.attention(joined(*lstm), source.keys, source.memory)
        return State(lstm, attended.context), Advanced(attended, lstm, inputs)

    def _next_word(self, source: Keyed, advanced: Advanced, noise: Packed | None) -> NextWord:
        """Eq. 4."""
        mixed = self.mix(joined(advanced.lstm.hidden, advanced.attended.context))
        vocabulary = nn.log_softmax(self.output(self.dropouts[2](mixed, noise)))
        return self.gate(vocabulary, *advanced, source.offered)

    def __call__(self, batch: Batch) -> Float[Array, "rows length"]:
        tokens, columns = batch[TARGET]
        source, start = self._encode(batch[QUESTION], tokens)
        embedded = self.dropouts[1](self.words(tokens.ids), tokens)
        advanced = unroll_attending(
            self, PointerGenerator._advance, source, start, embedded, tokens
        )
        return self._next_word(source, advanced, tokens).log_prob(columns["next"])

    def start(self, given: Batch) -> tuple[Keyed, State]:
        return self._encode(given[QUESTION], given[QUESTION].first)

    def step(self, source: Keyed, state: State, token: Array) -> tuple[Array, State]:
        state, advanced = self._advance(source, state, self.words(token))
        return self._next_word(source, advanced, None).log_probs(), state
