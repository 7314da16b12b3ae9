"""Beam search in which all hypotheses advance a token together, over fixed shapes.

Each step keeps the best K extensions of a question's open hypotheses, and those that end move to
its pool of finished ones. Every hypothesis that is scored has a slot of its own, and the model
keeps its cache by slot.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Lockstep(NamedTuple):
    """What fixes the program. The cache needs questions x beams x limit slots."""

    beams: int
    limit: int  # tokens, with the last
    start: int
    end: int
    length_penalty: float = 0.0  # the exponent of Wu et al. (2016)


class BeamRows(NamedTuple):
    """The hypotheses for the model to score."""

    token: Int[Array, "questions beams"]
    position: Int[Array, ""]
    history: Int[Array, "questions beams limit"]  # the slots of the positions before this one
    first_slot: Int[Array, ""]  # the rows' own slots count up from here


# (cache, rows) -> (the log-probability of each next token, the cache with these rows written)
StepFunction = Callable[[Any, BeamRows], tuple[Float[Array, "questions beams tokens"], Any]]


class Finished(NamedTuple):
    """Best first. -inf marks a vacancy."""

    rank: Float[Array, "questions beams"]  # the log-probability over the length penalty
    log_prob: Float[Array, "questions beams"]
    tokens: Int[Array, "questions beams limit"]  # `end` from the last on


class _State(NamedTuple):
    position: Int[Array, ""]
    log_prob: Float[Array, "questions beams"]
    tokens: Int[Array, "questions beams limit"]
    history: Int[Array, "questions beams limit"]
    finished: Finished
    cache: Any


def _take(tree: Any, index: Int[Array, "questions beams"]) -> Any:
    return jax.tree.map(lambda part: jax.vmap(lambda row, at: row[at])(part, index), tree)


def lockstep_search(
    step: StepFunction,
    cache: Any,
    is_real: Bool[Array, " questions"],
    wanted: Int[Array, ""],
    search: Lockstep,
) -> Finished:
    """Ends a question once no open hypothesis, at its present length, outranks the `wanted`-th.

    A hypothesis that reaches the limit is ended there.
    """
    shape = (len(is_real), search.beams)
    rows = jnp.arange(shape[0] * shape[1]).reshape(shape)

    def advance(state: _State) -> _State:
        position, first_slot = state.position, state.position * rows.size
        token = jnp.where(position == 0, search.start, state.tokens[..., position - 1])
        log_probs, cache = step(state.cache, BeamRows(token, position, state.history, first_slot))
        count = log_probs.shape[-1]
        is_allowed = (position < search.limit - 1) | (jnp.arange(count) == search.end)
        totals = jnp.where(is_allowed, state.log_prob[..., None] + log_probs, -jnp.inf)
        log_prob, best = jax.lax.top_k(totals.reshape(shape[0], -1), search.beams)
        parent, token = jnp.divmod(best, count)

        history = state.history.at[..., position].set(first_slot + rows)
        tokens, history = _take((state.tokens, history), parent)
        tokens = tokens.at[..., position].set(token)

        rank, ends = log_prob / ((6 + position) / 6) ** search.length_penalty, token == search.end
        ended = Finished(jnp.where(ends, rank, -jnp.inf), log_prob, tokens)
        both = jax.tree.map(lambda *pools: jnp.concatenate(pools, axis=1), state.finished, ended)
        finished = _take(both, jax.lax.top_k(both.rank, search.beams)[1])
        goes_on = (~ends & (rank > finished.rank[:, wanted - 1, None])).any(axis=1, keepdims=True)
        log_prob = jnp.where(goes_on & ~ends, log_prob, -jnp.inf)
        return _State(position + 1, log_prob, tokens, history, finished, cache)

    vacant = jnp.full(shape, -jnp.inf, jnp.float32)
    tokens = jnp.full((*shape, search.limit), search.end, jnp.int32)
    start = _State(
        position=jnp.array(0),
        log_prob=vacant.at[:, 0].set(jnp.where(is_real, 0, -jnp.inf)),
        tokens=tokens,
        history=jnp.zeros_like(tokens),
        finished=Finished(vacant, vacant, tokens),
        cache=cache,
    )
    return jax.lax.while_loop(lambda at: (at.log_prob > -jnp.inf).any(), advance, start).finished
