"""LSTMs and GRUs over packed rows, in which the state starts afresh with each sequence.

Flax's cells project their input inside the scan. These do it for all positions at once, which
halves the work that cannot be done in parallel.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.dense import Dense

Tree = TypeVar("Tree")

# Dense's own start is too narrow for layers that no norm follows.
linear = functools.partial(Dense, kernel_init=nn.initializers.glorot_uniform())


def is_first(tokens: Packed) -> Bool[Array, "rows length"]:
    return jnp.asarray(tokens.position) == 0


def is_last(tokens: Packed) -> Bool[Array, "rows length"]:
    return jnp.roll(is_first(tokens), -1, axis=1)


def gather(states: Tree, index: Array) -> Tree:
    """Each row's states at that row's indices."""
    return jax.tree.map(lambda part: jax.vmap(lambda row, at: row[at])(part, index), states)


def final_states(states: Tree, tokens: Packed, readers: Packed, reverse: bool = False) -> Tree:
    """For each token of `readers`, the state in which the reading of its own sequence ended."""
    is_final = is_first(tokens) if reverse else is_last(tokens)
    is_own = readers.owner[:, :, None] == tokens.owner[:, None]
    return gather(states, (is_own & is_final[:, None]).argmax(axis=-1))


def unroll(
    module: nn.Module,
    step: Callable[[Any, Any, Any], tuple[Any, Any]],
    start: Any,
    inputs: Any,
    restarts: Bool[Array, "rows length"],
    reverse: bool = False,
) -> Any:
    """The outputs of `step(module, state, input) -> (state, output)` along each row.

    Where `restarts` holds, the state is taken from `start`, which is [rows, 1 or length, ...].
    """

    def advance(module: nn.Module, state: Any, given: Any) -> tuple[Any, Any]:
        restart, fresh, own_inputs = given

        def restarted(fresh: Array, kept: Array) -> Array:
            return jnp.where(jnp.expand_dims(restart, range(1, kept.ndim)), fresh, kept)

        return step(module, jax.tree.map(restarted, fresh, state), own_inputs)

    scan = nn.scan(
        advance,
        variable_broadcast="params",
        split_rngs={"params": False},
        in_axes=1,
        out_axes=1,
        reverse=reverse,
    )
    first = jax.tree.map(lambda part: part[:, 0], start)
    start = jax.tree.map(
        lambda part: jnp.broadcast_to(part, restarts.shape + part.shape[2:]), start
    )
    return scan(module, first, (restarts, start, inputs))[1]


class LstmState(NamedTuple):
    hidden: Float[Array, "*batch width"]
    cell: Float[Array, "*batch width"]


class Recurrent(nn.Module):
    """A cell. `step(state, project(inputs))` is the next state."""

    width: int
    dtype: str

    def zeros(self, *batch: int) -> Any:
        raise NotImplementedError

    def step(self, state: Any, projected: Any) -> Any:
        raise NotImplementedError

    def __call__(
        self,
        inputs: Float[Array, "rows length features"],
        tokens: Packed,
        start: Any = None,
        reverse: bool = False,
    ) -> Any:
        """The state after each token. `start` is as for `unroll`, and by default zero."""
        return self.read(self.project(inputs), tokens, start, reverse)

    def read(self, projected: Any, tokens: Packed, start: Any = None, reverse: bool = False) -> Any:
        def step(cell: Recurrent, state: Any, projected: Any) -> tuple[Any, Any]:
            return (cell.step(state, projected),) * 2

        start = self.zeros(len(tokens.ids), 1) if start is None else start
        restarts = is_last(tokens) if reverse else is_first(tokens)
        return unroll(self, step, start, projected, restarts, reverse)


class Lstm(Recurrent):
    def setup(self) -> None:
        self.project = linear(4 * self.width, self.dtype)
        self.recur = linear(4 * self.width, self.dtype, use_bias=False)

    def zeros(self, *batch: int) -> LstmState:
        return LstmState(*jnp.zeros((2, *batch, self.width)))

    def step(self, state: LstmState, projected: Array, kept: Array | float = 1.0) -> LstmState:
        """`kept` is a dropout mask for the candidate values."""
        write, forget, candidate, show = jnp.split(projected + self.recur(state.hidden), 4, axis=-1)
        cell = nn.sigmoid(forget) * state.cell + nn.sigmoid(write) * jnp.tanh(candidate) * kept
        return LstmState(nn.sigmoid(show) * jnp.tanh(cell), cell)


class Gru(Recurrent):
    def setup(self) -> None:
        self.project = linear(3 * self.width, self.dtype)
        self.recur = linear(3 * self.width, self.dtype)

    def zeros(self, *batch: int) -> Float[Array, "*batch width"]:
        return jnp.zeros((*batch, self.width))

    def step(self, state: Array, projected: Array) -> Float[Array, "*batch width"]:
        new, old = (jnp.split(part, 3, axis=-1) for part in (projected, self.recur(state)))
        reset, keep = nn.sigmoid(new[0] + old[0]), nn.sigmoid(new[1] + old[1])
        return keep * state + (1 - keep) * jnp.tanh(new[2] + reset * old[2])


class BothWays(NamedTuple):
    forward: LstmState
    backward: LstmState

    @property
    def hidden(self) -> Float[Array, "rows length both"]:
        return jnp.concatenate([self.forward.hidden, self.backward.hidden], axis=-1)

    def final(self, tokens: Packed, readers: Packed) -> LstmState:
        """Both directions' `final_states`, joined."""
        forward = final_states(self.forward, tokens, readers)
        backward = final_states(self.backward, tokens, readers, reverse=True)
        return jax.tree.map(lambda *both: jnp.concatenate(both, axis=-1), forward, backward)


class BiLstm(nn.Module):
    width: int  # each way
    dtype: str

    @nn.compact
    def __call__(self, inputs: Float[Array, "rows length features"], tokens: Packed) -> BothWays:
        return BothWays(
            Lstm(self.width, self.dtype, name="forward")(inputs, tokens),
            Lstm(self.width, self.dtype, name="backward")(inputs, tokens, reverse=True),
        )
