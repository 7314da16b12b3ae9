"""Beam search for a model whose whole past is one state, such as an LSTM's."""

from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from qdmr_jax.search.lockstep import BeamRows, Finished, Lockstep, lockstep_search

State = TypeVar("State")


def recurrent_search(
    step: Callable[[State, Int[Array, "questions beams"]], tuple[Array, State]],
    start: State,
    is_real: Bool[Array, " questions"],
    wanted: Int[Array, ""],
    search: Lockstep,
) -> Finished:
    """`step` takes the states and the last tokens, and gives log-probabilities and new states.

    The arrays of `start` are [questions, 1, ...]; `step` sees them as [questions, beams, ...].
    """

    def from_parents(states: State, rows: BeamRows) -> tuple[Array, State]:
        parent = rows.history[..., rows.position - 1] % search.beams
        take = jax.vmap(lambda beams, at: beams[at])
        return step(jax.tree.map(lambda part: take(part, parent), states), rows.token)

    states = jax.tree.map(lambda part: jnp.repeat(part, search.beams, axis=1), start)
    return lockstep_search(from_parents, states, is_real, wanted, search)
