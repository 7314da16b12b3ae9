"""A GRU that points three times: at a type, at word i, and at word j or at none.

It reads three marks, the question and an end. A token is FIRST_MARK plus the position pointed at.
"""

import dataclasses
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.recurrent import Gru, final_states, linear
from qdmr_jax.layers.recurrent_attention import AdditiveAttention, Memory
from qdmr_jax.models.cwq_shared.parts import (
    FIRST_MARK,
    Embedding,
    Keyed,
    Sizes,
    joined,
    unroll_attending,
)
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch, Rows
from qdmr_jax.models.cwq_shared.vocabulary import BOS, EOS, QUESTION, TAGS
from qdmr_jax.tasks.cwq.representations import MAX_TOKENS

MARKS = ("<none>", "<composition>", "<conjunction>")
NO_WORD, COMPOSITION, CONJUNCTION, FIRST_WORD = range(FIRST_MARK, FIRST_MARK + 4)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PointerNetworkConfig(Sizes):
    pos_width: int


class State(NamedTuple):
    hidden: Float[Array, "rows length width"]
    final: Float[Array, "rows length width"]  # the encoder's
    earlier: Int[Array, "rows length"]  # the choice before the last


def _is_valid(
    offered: Int[Array, "rows source"], earlier: Array, last: Array
) -> Bool[Array, "rows length source"]:
    """After the third choice, only the end is."""
    choice, earlier, last = offered[:, None], earlier[..., None], last[..., None]
    is_word = choice >= FIRST_WORD
    cases = [
        (last == BOS, (choice == COMPOSITION) | (choice == CONJUNCTION)),
        (earlier == BOS, is_word),
        (earlier == COMPOSITION, choice >= last),
        (earlier == CONJUNCTION, is_word | (choice == NO_WORD)),
    ]
    return jnp.select([case for case, _ in cases], [valid for _, valid in cases], choice == EOS)


class PointerNetwork(nn.Module):
    config: PointerNetworkConfig

    def setup(self) -> None:
        config, dtype = self.config, self.config.dtype
        self.words = Embedding(config.vocabulary_size, config.word_width)
        self.tags = Embedding(len(TAGS), config.pos_width)
        self.encoder = Gru(config.width, dtype)
        self.choices = Embedding(FIRST_WORD + MAX_TOKENS[QUESTION], config.width)
        self.dropout = Dropout(config.dropout)
        self.attention = AdditiveAttention(config.width, dtype)
        self.feed = linear(config.width, dtype)
        self.decoder = Gru(config.width, dtype)

    def _encode(self, question: Rows, readers: Packed) -> tuple[Keyed, State]:
        tokens, columns = question
        states = self.encoder(joined(self.words(tokens.ids), self.tags(columns["tags"])), tokens)
        memory = Memory(states, same_owner(readers, tokens))
        final = final_states(states, tokens, readers)
        source = Keyed(memory, self.attention.keys(states), columns["offered"])
        return source, State(final, final, jnp.zeros_like(readers.ids))

    def _advance(
        self, source: Keyed, state: State, given: tuple[Array, Array]
    ) -> tuple[State, Array]:
        """As in the original, it points before it reads its last choice."""
        last, embedded = given
        is_seen = source.memory.is_seen & _is_valid(source.offered, state.earlier, last)
        query, memory = joined(state.final, state.hidden), source.memory._replace(is_seen=is_seen)
        weights, context = self.attention(query, source.keys, memory)
        inputs = nn.relu(self.feed(joined(embedded, context)))
        hidden = self.decoder.step(state.hidden, self.decoder.project(inputs))
        return State(hidden, state.final, last), weights

    def __call__(self, batch: Batch) -> Float[Array, "rows length"]:
        tokens, columns = batch[TARGET]
        source, start = self._encode(batch[QUESTION], tokens)
        given = (tokens.ids, self.dropout(self.choices(tokens.ids), tokens))
        weights = unroll_attending(self, PointerNetwork._advance, source, start, given, tokens)
        return _choice(weights, source).log_prob(columns["next"])

    def start(self, given: Batch) -> tuple[Keyed, State]:
        return self._encode(given[QUESTION], given[QUESTION].first)

    def step(self, source: Keyed, state: State, token: Array) -> tuple[Array, State]:
        state, weights = self._advance(source, state, (token, self.choices(token)))
        return _choice(weights, source).log_probs(), state


def _choice(weights: Float[Array, "rows length source"], source: Keyed) -> NextWord:
    """Pointing is copying, with a vocabulary of the special words that is never written from."""
    never = jnp.zeros(weights.shape[:2])
    return NextWord(jnp.zeros((*never.shape, FIRST_MARK)), never, weights, source.offered)
