"""A recurrent loop whose kernels get their gradients after it, each in one product.

Plain autodiff adds to a whole kernel's gradient at every step, which for few rows and a wide cell
costs three times the rest. Here each step only writes its input and its output's cotangent on a
tape, which travels backwards as the cotangent of an array of zeros.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util
from jaxtyping import Array, Bool, Float

from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.int8 import quantized
from qdmr_jax.layers.matmul import product, weights_first
from qdmr_jax.layers.recurrent import unroll


class _Tape(NamedTuple):
    inputs: Float[Array, "rows *length width"]
    cotangents: Float[Array, "rows *length features"]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _blank(shape: tuple[int, ...], dtype: str, kernel: Array) -> _Tape:
    return _Tape(*(jnp.zeros((*shape, size)) for size in kernel.shape))


def _kernel_gradient(shape: tuple[int, ...], dtype: str, _: None, tape: _Tape) -> tuple[Array]:
    inputs, cotangents = (part.reshape(-1, part.shape[-1]) for part in tape)
    return (product("it,to->io", inputs.T, cotangents, dtype),)


_blank.defvjp(lambda *given: (_blank(*given), None), _kernel_gradient)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _multiply(dtype: str, inputs: Array, kernel: Any, transposed: Any, tape: _Tape) -> Array:
    return weights_first(transposed, inputs, dtype)


def _record(dtype: str, operands: tuple[Array, Array], cotangent: Array) -> tuple[Any, ...]:
    inputs, kernel = operands
    return weights_first(kernel, cotangent, dtype), None, None, _Tape(inputs, cotangent)


_multiply.defvjp(lambda *given: (_multiply(*given), given[1:3]), _record)


def taped_unroll(
    cell: nn.Module,
    step: Callable[[Any, Any, Any], tuple[Any, Any]],
    start: Any,
    inputs: Any,
    restarts: Bool[Array, "rows length"],
    dtype: str,
    in_int8: bool = False,
) -> Any:
    """`unroll`, for a step that calls each of the cell's `Dense` layers once, without adapters.

    A step's time goes on reading the kernels, so `in_int8` rounds those that the loop reads.
    """
    if cell.is_initializing():
        return unroll(cell, step, start, inputs, restarts)
    params = traverse_util.flatten_dict(cell.variables["params"])
    kernels = {cell.path + at[:-1]: value for at, value in params.items() if at[-1] == "kernel"}
    tapes = {path: _blank(restarts.shape, dtype, kernel) for path, kernel in kernels.items()}
    fixed = jax.lax.stop_gradient({path: kernel.astype(dtype) for path, kernel in kernels.items()})
    transposed = {path: kernel.T for path, kernel in fixed.items()}
    if in_int8:
        fixed, transposed = jax.tree.map(quantized, (fixed, transposed))

    def taped_step(cell: nn.Module, state: Any, given: Any) -> tuple[Any, Any]:
        own_inputs, unused = given[0], dict(given[1])

        def replace_dense(call: Any, arguments: Any, keywords: Any, context: Any) -> Any:
            if not (isinstance(layer := context.module, Dense) and context.method_name != "setup"):
                return call(*arguments, **keywords)
            (values,), path = arguments, layer.path
            flat = values.reshape(len(values), -1)
            outputs = _multiply(dtype, flat, fixed[path], transposed[path], unused.pop(path))
            return outputs.reshape(*values.shape[:-1], -1) + layer.get_variable("params", "bias", 0)

        with nn.intercept_methods(replace_dense):
            return step(cell, state, own_inputs)

    return unroll(cell, taped_step, start, (inputs, tapes), restarts)
