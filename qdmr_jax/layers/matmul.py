"""Matrix products with narrow operands and float32 results, forwards and backwards."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from qdmr_jax.errors import InputError
from qdmr_jax.layers import backend
from qdmr_jax.layers.int8 import Quantized, int8_product

PRECISIONS = ("auto", "bfloat16", "float32")
INT8 = "int8"  # for parsing alone
NARROWING = "ti,ir->tr"  # a product whose result has few columns


def operand_type(precision: str) -> str:
    """Resolves "auto": bfloat16 wherever the hardware multiplies it natively."""
    if precision not in PRECISIONS:
        raise InputError(f"unknown precision {precision!r}; use one of {', '.join(PRECISIONS)}")
    if precision != "auto":
        return precision
    return "bfloat16" if all(map(backend.has_bfloat16, jax.local_devices())) else "float32"


def _einsum(spec: str, left: Array, right: Array) -> Array:
    precision = None
    if backend.current().is_plain:  # a GPU would otherwise round float32 operands to TF32
        precision = "highest" if left.dtype == jnp.float32 else "default"
    return jnp.einsum(spec, left, right, precision=precision, preferred_element_type=jnp.float32)


def _laid_out(transposed: Array) -> Array:
    """On a CPU, makes a transpose happen, where the compiler would fold it into the next product.

    It is flattened because XLA on CPU widens a product to float32 if an operand's layout is odd.
    """
    if backend.current().is_plain:
        return transposed
    return jax.lax.optimization_barrier(transposed.ravel()).reshape(transposed.shape)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 3))
def product(spec: str, left: Array, right: Array, dtype: str) -> Array:
    """An einsum of two operands cast to `dtype`. Each index must occur in two of its three terms.

    Plain autodiff would multiply by the float32 cotangent, at half the speed.
    """
    # `left` may come from `weights_first`, and XLA on CPU has no bfloat16 kernel for its transpose.
    return _einsum(spec, _laid_out(left.astype(dtype)), right.astype(dtype))


def _forward(spec: str, left: Array, right: Array, dtype: str) -> tuple[Array, tuple[Array, Array]]:
    left, right = left.astype(dtype), right.astype(dtype)
    return _einsum(spec, left, right), (left, right)


def _backward(
    spec: str, dtype: str, operands: tuple[Array, Array], cotangent: Array
) -> tuple[Array, Array]:
    left, right = operands
    left_axes, right_axes, axes = spec.replace("->", ",").split(",")
    cotangent = cotangent.astype(dtype)
    of_left = _einsum(f"{axes},{right_axes}->{left_axes}", cotangent, right)
    # XLA's fast CPU kernel needs the summed axes last in its first operand. Transposing is slow,
    # so it is done to the narrow cotangent where there is one, and undone in the result.
    if spec == NARROWING and not backend.current().is_plain:
        return of_left, _laid_out(_einsum("rt,ti->ri", _laid_out(cotangent.T), left)).T
    summed_last = "".join(sorted(left_axes, key=lambda axis: axis not in right_axes))
    left = _laid_out(jnp.einsum(f"{left_axes}->{summed_last}", left))
    return of_left, _einsum(f"{summed_last},{axes}->{right_axes}", left, cotangent)


product.defvjp(_forward, _backward)


def weights_first(
    weights: Float[Array, "features width"] | Quantized,
    inputs: Float[Array, "rows width"],
    dtype: str,
) -> Float[Array, "rows features"]:
    """`inputs @ weights.T`, for few rows.

    XLA on CPU repacks a product's second operand at every call, which for weights costs more than
    the arithmetic. The barrier stops the compiler from swapping the operands back.
    """
    if isinstance(weights, Quantized):
        return int8_product(weights, inputs)
    if backend.current().is_plain:
        return _einsum("ti,oi->to", inputs.astype(dtype), weights.astype(dtype))
    columns = _laid_out(inputs.T.astype(dtype))
    return jax.lax.optimization_barrier(_einsum("oi,it->ot", weights.astype(dtype), columns)).T
