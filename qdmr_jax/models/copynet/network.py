"""The network. h is the question's word vectors, s the LSTM's state and y the previous word."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from qdmr_jax.backbones.bert import Bert
from qdmr_jax.backbones.bert_words import word_states
from qdmr_jax.batching.packing import PADDING, Packed
from qdmr_jax.layers.attention import MASKED, same_owner
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.matmul import product
from qdmr_jax.layers.recurrent import Lstm, LstmState, final_states, is_first
from qdmr_jax.layers.taped_loop import taped_unroll
from qdmr_jax.models.bert_family import BertArchitecture
from qdmr_jax.models.copynet.vocabulary import COPY, START


@dataclasses.dataclass(frozen=True, kw_only=True)
class CopyNetConfig(BertArchitecture):
    """The LSTM is as wide as BERT, whose vectors start it."""

    vocabulary_size: int
    embedding_width: int = 30


class Source(NamedTuple):
    states: Float[Array, "rows words width"]  # h
    copy_keys: Float[Array, "rows words width"]  # tanh(Linear(h))
    entries: Int[Array, "rows words"]  # in the extended vocabulary


class Previous(NamedTuple):
    """What a step reads. It has a row's beams when decoding, and one hypothesis when training."""

    word: Int[Array, "rows beams"]
    embedded: Float[Array, "rows beams embedding"]
    is_visible: Bool[Array, "rows #beams words"]  # the words of its own question


def _scores(hidden: Array, keys: Array) -> Float[Array, "rows beams words"]:
    return product("rbd,rwd->rbw", hidden, keys, "float32")


def _read(scores: Array, is_read: Array, states: Array) -> Float[Array, "rows beams width"]:
    """The mean of the states that are read, weighted by a softmax. Zero if there are none."""
    weights = jax.nn.softmax(jnp.where(is_read, scores, MASKED)) * is_read
    return product("rbw,rwd->rbd", weights, states, "float32")


class Cell(nn.Module):
    config: CopyNetConfig

    def setup(self) -> None:
        self.mix = Dense(self.config.width, self.config.dtype)
        self.lstm = Lstm(self.config.width, self.config.dtype)

    def __call__(self, source: Source, state: LstmState, previous: Previous) -> LstmState:
        attentive = _read(_scores(state.hidden, source.states), previous.is_visible, source.states)
        # The last step's copy probabilities, renormalised over the positions that hold y.
        holds_word = previous.is_visible & (source.entries[:, None] == previous.word[..., None])
        selective = _read(_scores(state.hidden, source.copy_keys), holds_word, source.states)
        mixed = self.mix(jnp.concatenate([previous.embedded, attentive, selective], axis=-1))
        return self.lstm.step(state, self.lstm.project(mixed))


class CopyNet(nn.Module):
    config: CopyNetConfig
    loops_in_int8: bool = False  # when it trains

    def setup(self) -> None:
        config = self.config
        self.bert, self.cell = Bert(config, config.unadapted_layers), Cell(config)
        shape = (config.vocabulary_size, config.embedding_width)
        self.embedding = self.param("embedding", nn.initializers.normal(1.0), shape)
        self.generate = Dense(config.vocabulary_size, config.dtype)
        self.copy_key = Dense(config.width, config.dtype)

    def encode(
        self, batch: Mapping[str, Packed], train: bool = False
    ) -> Float[Array, "rows words width"]:
        return word_states(self.bert, batch, train)

    def source(self, states: Array, entries: Int[Array, "rows words"]) -> Source:
        return Source(states, jnp.tanh(self.copy_key(states)), entries)

    def previous(self, word: Array, is_visible: Array) -> Previous:
        known = jnp.where(word < self.config.vocabulary_size, word, COPY)
        return Previous(word, jnp.asarray(self.embedding)[known], is_visible)

    def next_word(self, source: Source, hidden: Array, is_visible: Array) -> NextWord:
        """One softmax covers the vocabulary and the question's positions."""
        generated = self.generate(hidden)
        copied = jnp.where(is_visible, _scores(hidden, source.copy_keys), MASKED)
        total = jnp.logaddexp(*(nn.logsumexp(part, -1) for part in (generated, copied)))[..., None]
        whole = jnp.ones(hidden.shape[:-1])
        return NextWord(generated - total, whole, jnp.exp(copied - total), source.entries)

    def step(
        self, source: Source, is_visible: Array, state: LstmState, word: Int[Array, "rows beams"]
    ) -> tuple[Float[Array, "rows beams extended"], LstmState]:
        state = self.cell(source, state, self.previous(word, is_visible))
        return self.next_word(source, state.hidden, is_visible).log_probs(), state

    def log_probs(
        self, batch: Mapping[str, Packed], train: bool = False
    ) -> Float[Array, "rows length"]:
        """Of each word of the target, given those before it; 0 for padding."""
        words, target = batch["words"], batch["target"]
        source = self.source(self.encode(batch, train), words.ids)
        is_visible = same_owner(target, words)
        before = jnp.where(is_first(target), START, jnp.roll(target.ids, 1, axis=1))
        start = first_state(final_states(source.states, words, target))
        start, inputs = jax.tree.map(
            lambda part: part[:, :, None], (start, self.previous(before, is_visible))
        )

        def advance(cell: Cell, state: LstmState, previous: Previous) -> tuple[LstmState, Array]:
            state = cell(source, state, previous)
            return state, state.hidden[:, 0]

        hidden = taped_unroll(
            self.cell,
            advance,
            start,
            inputs,
            is_first(target),
            self.config.dtype,
            self.loops_in_int8,
        )
        log_probs = self.next_word(source, hidden, is_visible).log_prob(target.ids)
        return jnp.where(target.owner == PADDING, 0, log_probs)

    def __call__(self, batch: Any, train: bool = False) -> Float[Array, ""]:
        """The loss, summed over tokens and examples."""
        return -self.log_probs(batch, train).sum()


def first_state(last_word: Float[Array, "*batch width"]) -> LstmState:
    return LstmState(hidden=last_word, cell=jnp.zeros_like(last_word))
