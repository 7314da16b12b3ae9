"""Lets each position of a packed row compute on the tokens of its own example alone."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from qdmr_jax.layers import backend

_COUNTS = (24, 40, 56)


def over_own_tokens(
    function: Callable[[Int[Array, "rows length count"], Bool[Array, "rows length count"]], Array],
    is_own: Bool[Array, "rows length tokens"],
) -> Array:
    """`function(tokens, is_real)`, given the places of each position's own run of tokens.

    A row for every pair of tokens in a packed batch would cost a CPU a third of a training step.
    So there `count` is the least of a few sizes that holds the batch's longest run. For that
    choice, an accelerator would have to wait for its host and for the other devices.
    """
    width = is_own.shape[-1]
    if backend.current().is_plain:
        return function(jnp.broadcast_to(jnp.arange(width), is_own.shape), is_own)
    start, length = is_own.argmax(axis=-1)[..., None], is_own.sum(axis=-1)[..., None]

    def with_count(count: int) -> Array:
        offset = jnp.arange(count)
        return function(jnp.minimum(start + offset, width - 1), offset < length)

    counts = [count for count in _COUNTS if count < width]
    # Recomputed for the gradient, which would otherwise hold the activations of every size.
    sizes = [jax.checkpoint(functools.partial(with_count, count)) for count in (*counts, width)]
    return jax.lax.switch(sum(length.max() > count for count in counts), sizes)
