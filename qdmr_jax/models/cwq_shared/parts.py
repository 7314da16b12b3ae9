"""The parts that several of the baselines' networks have."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.recurrent import Lstm, LstmState, final_states, is_first, linear, unroll
from qdmr_jax.layers.recurrent_attention import Attended, Memory, dot_attention
from qdmr_jax.models.cwq_shared.vocabulary import SPECIAL_WORDS, UNK

FIRST_MARK = len(SPECIAL_WORDS)  # a family's own tokens count up from here
STACK_DEPTH = 8  # CWQ's queries nest 5 deep at most; beyond this, the outermost is forgotten


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sizes:
    vocabulary_size: int
    word_width: int
    width: int
    dropout: float = 0.0
    dtype: str = "float32"


def joined(*parts: Array) -> Array:
    return jnp.concatenate(parts, axis=-1)


def chosen(log_probs: Float[Array, "*batch words"], ids: Int[Array, "*batch"]) -> Array:
    return jnp.take_along_axis(log_probs, ids[..., None], axis=-1)[..., 0]


class Embedding(nn.Module):
    """A word that was copied from outside the vocabulary is embedded as unknown."""

    size: int
    width: int

    @nn.compact
    def __call__(self, ids: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
        # From the published 0.08, the LSTMs take several times as many steps to use the words.
        table = self.param("table", nn.initializers.normal(1.0), (self.size, self.width))
        return jnp.asarray(table)[jnp.where(ids < self.size, ids, UNK)]


class OneWayEncoder(nn.Module):
    config: Sizes

    @nn.compact
    def __call__(self, question: Packed, readers: Packed) -> tuple[Memory, LstmState]:
        """What the decoder's tokens attend to, and the state that each starts from."""
        config = self.config
        embedded = Embedding(config.vocabulary_size, config.word_width, name="words")(question.ids)
        embedded = Dropout(config.dropout)(embedded, question)
        states = Lstm(config.width, config.dtype, name="lstm")(embedded, question)
        memory = Memory(states.hidden, same_owner(readers, question))
        return memory, final_states(states, question, readers)


class Readout(nn.Module):
    """Attention after the cell (Dong and Lapata, 2016). The output layer also reads `more`."""

    config: Sizes
    words: int

    @nn.compact
    def __call__(
        self, hidden: Array, memory: Memory, noise: Packed | None, *more: Array
    ) -> tuple[Float[Array, "rows length words"], Attended]:
        config = self.config
        attended = dot_attention(hidden, memory, config.dtype)
        mixed = linear(config.width, config.dtype, name="mix")(joined(attended.context, hidden))
        output = Dropout(config.dropout)(joined(jnp.tanh(mixed), *more), noise)
        return nn.log_softmax(linear(self.words, config.dtype, name="output")(output)), attended


class CopyGate(nn.Module):
    """Mixes writing a word with copying one that is attended to (See et al., 2017, Eq. 8 and 9)."""

    dtype: str

    @nn.compact
    def __call__(
        self, vocabulary: Array, attended: Attended, state: LstmState, inputs: Array, offered: Array
    ) -> NextWord:
        gate = linear(1, self.dtype, name="linear")(joined(attended.context, *state, inputs))
        copy = nn.sigmoid(-gate) * attended.weights
        return NextWord(vocabulary, nn.sigmoid(gate[..., 0]), copy, offered)


class Keyed(NamedTuple):
    """A question, for a decoder that attends to it additively and can copy from it."""

    memory: Memory
    keys: Float[Array, "rows source width"]
    offered: Int[Array, "rows source"]


def unroll_attending(
    module: nn.Module,
    advance: Callable[..., Any],
    source: Keyed,
    start: Any,
    inputs: Any,
    tokens: Packed,
) -> Any:
    """`unroll` for a step that attends, and so takes [rows, beams, ...] as it does in a search."""

    def step(module: nn.Module, state: Any, given: Any) -> Any:
        is_seen, own_inputs = given
        memory = source.memory._replace(is_seen=is_seen)
        return advance(module, source._replace(memory=memory), state, own_inputs)

    start, *given = jax.tree.map(
        lambda part: part[:, :, None], (start, source.memory.is_seen, inputs)
    )
    outputs = unroll(module, step, start, given, is_first(tokens))
    return jax.tree.map(lambda part: part[:, :, 0], outputs)


def new_stack(bottom: Float[Array, "*batch width"]) -> Float[Array, "*batch depth width"]:
    """Its top is entry 0. Popping it when it is empty leaves the bottom there."""
    return jnp.repeat(bottom[..., None, :], STACK_DEPTH, axis=-2)


def moved(
    stack: Float[Array, "*batch depth width"],
    value: Float[Array, "*batch width"],
    pushes: Array,
    pops: Array,
) -> Float[Array, "*batch depth width"]:
    pushed = jnp.concatenate([value[..., None, :], stack[..., :-1, :]], axis=-2)
    popped = jnp.concatenate([stack[..., 1:, :], stack[..., -1:, :]], axis=-2)
    return jnp.where(
        pushes[..., None, None], pushed, jnp.where(pops[..., None, None], popped, stack)
    )
