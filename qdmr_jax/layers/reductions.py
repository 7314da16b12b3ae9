"""Reductions along the last axis, which XLA on CPU does not vectorise."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from qdmr_jax.layers import backend

_PARTS = 12  # divides the backbones' widths; many more would no longer be fused into one loop


def folded(combine: Callable[[Array, Array], Array], values: Array) -> Array:
    """On a CPU, combines parts of the last axis place by place, so that less is left to reduce."""
    if backend.current().is_plain:
        return values
    parts = math.gcd(values.shape[-1], _PARTS)
    return functools.reduce(combine, jnp.split(values, parts, axis=-1))


def _total(values: Array) -> Array:
    return folded(jnp.add, values).sum(axis=-1, keepdims=True)


def global_norm(arrays: Any) -> Array:
    """`optax.tree.norm`, for which a CPU would first write out every square."""
    squares = (jnp.square(jnp.atleast_1d(array)) for array in jax.tree.leaves(arrays))
    return jnp.sqrt(sum(folded(jnp.add, square).sum() for square in squares))


@jax.custom_vjp
def softmax(scores: Array) -> Array:
    """`jax.nn.softmax`, in half its time on a CPU."""
    weights = jnp.exp(scores - folded(jnp.maximum, scores).max(axis=-1, keepdims=True))
    return weights / _total(weights)


softmax.defvjp(
    lambda scores: (weights := softmax(scores), weights),
    lambda weights, cotangent: (weights * (cotangent - _total(weights * cotangent)),),
)
