"""Matrix products of 8-bit integers, for a CPU.

Each row of the weights has a scale, and so has each row of the inputs. No row's result therefore
depends on its neighbours in the batch.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir
from jaxtyping import Array, Float, Int, Int8

from qdmr_jax.layers import backend
from qdmr_jax.layers.reductions import folded

_LARGEST = 127
_ZERO = 128  # makes the inputs unsigned, since x86's quick instruction is unsigned times signed
_WHOLE = 1.5 * 2**23  # added to a float32, it leaves the nearest whole number in the lowest bits


class Quantized(NamedTuple):
    levels: Int8[Array, "features width"]
    scale: Float[Array, " features"]
    offset: Int[Array, " features"]  # what the inputs' _ZERO adds to each sum
    input_scale: Float[Array, " width"] | None


def _step(rows: Float[Array, "rows width"]) -> Float[Array, "rows 1"]:
    """What a level is worth in each row. Integers order as their floats do, and are quicker."""
    sizes = folded(jnp.maximum, jnp.abs(rows).view(jnp.int32))
    return sizes.max(axis=1, keepdims=True).view(jnp.float32) / _LARGEST + 1e-20


def quantized(
    weights: Float[Array, "features width"], input_sizes: Float[Array, " width"] | None = None
) -> Quantized:
    """`input_sizes` moves the size of outlying inputs into the weights (Xiao et al., 2023)."""
    weights = weights.astype(jnp.float32) * (1 if input_sizes is None else input_sizes)
    step = _step(weights)
    levels = jnp.round(weights / step).astype(jnp.int8)
    offset = _ZERO * levels.sum(axis=1, dtype=jnp.int32)
    return Quantized(levels, step[:, 0], offset, None if input_sizes is None else 1 / input_sizes)


def _lower_mixed_dot(context: Any, unsigned: Any, signed: Any) -> list[Any]:
    axes = stablehlo.DotDimensionNumbers.get([], [], [1], [1])
    result = mlir.ir.RankedTensorType.get(
        context.avals_out[0].shape, mlir.ir.IntegerType.get_signless(32)
    )
    return [stablehlo.dot_general(result, unsigned, signed, axes)]


# `lax.dot` widens operands of unlike types to int32 first, and XLA's quick kernel is then lost.
_mixed_dot = Primitive("mixed_dot")
_mixed_dot.def_impl(lambda left, right: left.astype(jnp.int32) @ right.astype(jnp.int32).T)
_mixed_dot.def_abstract_eval(
    lambda left, right: jax.core.ShapedArray((left.shape[0], right.shape[0]), jnp.int32)
)
mlir.register_lowering(_mixed_dot, _lower_mixed_dot)


def int8_product(
    weights: Quantized, inputs: Float[Array, "rows width"]
) -> Float[Array, "rows features"]:
    """`inputs @ weights.T`."""
    if weights.input_scale is not None:
        inputs *= weights.input_scale
    step = _step(inputs)
    levels = (inputs * (1 / step) + _WHOLE).view(jnp.int32)
    if backend.has_int8():
        sums = _mixed_dot.bind((levels + _ZERO).astype(jnp.uint8), weights.levels) - weights.offset
    else:
        sums = jnp.inner(levels.astype(jnp.int8), weights.levels, preferred_element_type=jnp.int32)
    return sums.astype(jnp.float32) * step * weights.scale


class Frozen(NamedTuple):
    """A kernel that is not trained, so that both of its products can be in int8.

    Wortsman et al. (2023) found that only a kernel's own gradient needs more precision.
    """

    forward: Quantized
    backward: Quantized


def frozen(kernel: Float[Array, "width features"]) -> Frozen:
    return Frozen(quantized(kernel.T), quantized(kernel))


@jax.custom_vjp
def frozen_product(
    kernel: Frozen, inputs: Float[Array, "rows width"]
) -> Float[Array, "rows features"]:
    """`inputs @ kernel`. Its gradient ignores the rounding."""
    return int8_product(kernel.forward, inputs)


frozen_product.defvjp(
    lambda kernel, inputs: (int8_product(kernel.forward, inputs), kernel.backward),
    lambda backward, cotangent: (None, int8_product(backward, cotangent)),
)
