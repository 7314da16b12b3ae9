"""One decoder writes a sketch, and a second fills its slots."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.recurrent import BiLstm, Lstm, LstmState, gather, is_first, unroll
from qdmr_jax.layers.recurrent_attention import Memory
from qdmr_jax.models.cwq_shared.parts import (
    FIRST_MARK,
    CopyGate,
    Embedding,
    Readout,
    Sizes,
    moved,
    new_stack,
)
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch, Rows
from qdmr_jax.models.cwq_shared.vocabulary import EOS, QUESTION

SKETCH = "sketch"
BRACKETS = ("(", "{", ")", "}")  # the marks of both vocabularies
NONE = -1  # in the target's columns `origin` and `fixed`


@dataclasses.dataclass(frozen=True, kw_only=True)
class Coarse2FineConfig(Sizes):
    token_width: int  # of the decoders' inputs
    copy: bool
    sketch_size: int = 0  # of the sketches' vocabulary


class State(NamedTuple):
    lstm: LstmState
    parents: Float[Array, "*batch depth width"]  # the hidden states at the open brackets


class Source(NamedTuple):
    memory: Memory
    offered: Int[Array, "rows source"]


def _all_positions(tokens: Packed) -> Packed:
    """Gives a sequence one dropout mask."""
    return tokens._replace(position=jnp.zeros_like(tokens.position))


class BracketDecoder(nn.Module):
    """Its output layer also reads the state at the innermost open bracket."""

    config: Sizes
    words: int
    copies: bool

    def setup(self) -> None:
        self.dropout = Dropout(self.config.dropout)
        self.lstm = Lstm(self.config.width, self.config.dtype)
        self.readout = Readout(self.config, self.words)
        self.gate = CopyGate(self.config.dtype)

    def _advance(self, state: State, given: tuple[Array, Array]) -> tuple[State, Any]:
        token, projected = given
        lstm, pair = self.lstm.step(state.lstm, projected), (token - FIRST_MARK) // 2
        parents = moved(state.parents, lstm.hidden, pushes=pair == 0, pops=pair == 1)
        return State(lstm, parents), (lstm, parents[..., 0, :])

    def _next_word(
        self, source: Source, lstm: LstmState, parent: Array, inputs: Array, noise: Packed | None
    ) -> NextWord:
        vocabulary, attended = self.readout(lstm.hidden, source.memory, noise, parent)
        if self.copies:
            return self.gate(vocabulary, attended, lstm, inputs, source.offered)
        certain, nothing = jnp.ones(vocabulary.shape[:2]), jnp.zeros_like(attended.weights)
        return NextWord(vocabulary, certain, nothing, source.offered)

    def __call__(self, source: Source, start: State, tokens: Packed, inputs: Array) -> NextWord:
        inputs = self.dropout(inputs, _all_positions(tokens))
        given = (tokens.ids, self.lstm.project(inputs))
        lstm, parent = unroll(self, BracketDecoder._advance, start, given, is_first(tokens))
        return self._next_word(source, lstm, parent, inputs, tokens)

    def step(
        self, source: Source, state: State, token: Array, inputs: Array
    ) -> tuple[Array, State]:
        state, (lstm, parent) = self._advance(state, (token, self.lstm.project(inputs)))
        return self._next_word(source, lstm, parent, inputs, None).log_probs(), state


class Coarse2Fine(nn.Module):
    """Searching it gives sketches."""

    config: Coarse2FineConfig

    def setup(self) -> None:
        config = self.config
        self.dropouts = [Dropout(config.dropout) for _ in range(2)]
        self.question_words = Embedding(config.vocabulary_size, config.word_width)
        self.question_encoder = BiLstm(config.width // 2, config.dtype)
        self.sketch_words = Embedding(config.sketch_size, config.token_width)
        self.sketch_decoder = BracketDecoder(config, config.sketch_size, copies=False)
        self.sketch_encoder = BiLstm(config.token_width // 2, config.dtype)
        self.query_words = Embedding(config.vocabulary_size, config.token_width)
        self.query_decoder = BracketDecoder(config, config.vocabulary_size, config.copy)

    def _encode(self, question: Rows, *decoders: Packed) -> list[tuple[Source, State]]:
        """What each of these decoders attends to, and starts from."""
        tokens, offered = question.tokens, question.columns["offered"]
        embedded = self.dropouts[0](self.question_words(tokens.ids), _all_positions(tokens))
        states, found = self.question_encoder(embedded, tokens), []
        for readers in decoders:
            memory, final = (
                Memory(states.hidden, same_owner(readers, tokens)),
                states.final(tokens, readers),
            )
            found.append((Source(memory, offered), State(final, new_stack(final.hidden))))
        return found

    def _from_sketch(self, sketch: Rows, target: Rows) -> Float[Array, "rows length token_width"]:
        """The encoding of the sketch's token that each of the target's inputs came from."""
        tokens, embedded = sketch.tokens, self.sketch_words(sketch.columns["next"])
        states = self.sketch_encoder(self.dropouts[1](embedded, _all_positions(tokens)), tokens)
        is_origin = target.columns["origin"][:, :, None] == tokens.position[:, None]
        return gather(
            states.hidden, (is_origin & same_owner(target.tokens, tokens)).argmax(axis=-1)
        )

    def _query_inputs(self, ids: Array, origin: Array, from_sketch: Array) -> Array:
        return jnp.where(origin[..., None] == NONE, self.query_words(ids), from_sketch)

    def __call__(self, batch: Batch) -> dict[str, NextWord]:
        """Both decoders' distributions, the second from the gold sketch."""
        sketch, (query, columns) = batch[SKETCH].tokens, batch[TARGET]
        coarse, fine = self._encode(batch[QUESTION], sketch, query)
        from_sketch = self._from_sketch(batch[SKETCH], batch[TARGET])
        inputs = self._query_inputs(query.ids, columns["origin"], from_sketch)
        return {
            SKETCH: self.sketch_decoder(*coarse, sketch, self.sketch_words(sketch.ids)),
            TARGET: self.query_decoder(*fine, query, inputs),
        }

    def start(self, given: Batch) -> tuple[Any, Any]:
        return self._encode(given[QUESTION], given[QUESTION].first)[0]

    def step(self, context: Any, state: Any, token: Array) -> tuple[Array, Any]:
        return self.sketch_decoder.step(context, state, token, self.sketch_words(token))


class Filling(Coarse2Fine):
    """Searching it gives the queries of a sketch. A token that the sketch fixes is certain."""

    def start(self, given: Batch) -> tuple[Any, Any]:
        source, state = super().start(given)
        columns = given[TARGET].columns
        plan = (
            columns["origin"],
            self._from_sketch(given[SKETCH], given[TARGET]),
            columns["fixed"],
        )
        return (source, plan), (state, jnp.zeros_like(given[QUESTION].first.position))

    def step(self, context: Any, state: Any, token: Array) -> tuple[Array, Any]:
        (source, plan), (state, position) = context, state
        origin, from_sketch, fixed = gather(plan, position)
        inputs = self._query_inputs(token, origin, from_sketch)
        log_probs, state = self.query_decoder.step(source, state, token, inputs)
        forced = jnp.where(jnp.arange(log_probs.shape[-1]) == fixed[..., None], 0, -jnp.inf)
        free = log_probs.at[..., EOS].set(-jnp.inf)
        return jnp.where(fixed[..., None] == NONE, free, forced), (state, position + 1)
