"""Lets a batch that is only partly filled cost a CPU no more than its part."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int

from qdmr_jax.layers import backend
from qdmr_jax.layers.params import Params


def over_used_rows(
    function: Callable[[Params, Any], Any], params: Params, packed: Any, used: Int[Array, ""]
) -> Any:
    """`function(params, packed)`, whose arrays have the rows' tokens end to end.

    `packed` may be several `Packed` of one shape. Only the first `used` rows' results may be read.
    """
    if backend.current().is_plain:
        return function(params, packed)
    rows, width = jax.tree.leaves(packed)[0].shape
    of_row = jax.jit(function)  # so that it is traced once, not again for its shape

    def row_at(index: Array) -> Any:
        return jax.tree.map(lambda part: part[index][None], packed)

    # A row is cut out a turn early. Fused into its readers, the cut would stop their vectorising.
    def add_row(index: Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
        row, results = carry
        return row_at(jnp.minimum(index + 1, rows - 1)), jax.tree.map(
            lambda old, new: jax.lax.dynamic_update_slice_in_dim(old, new, index * width, 0),
            results,
            of_row(params, row),
        )

    first = row_at(jnp.array(0))
    empty = jax.tree.map(
        lambda part: jnp.zeros((rows * width, *part.shape[1:]), part.dtype),
        of_row.eval_shape(params, first),
    )
    return jax.lax.fori_loop(0, used, add_row, (first, empty))[1]
