"""Parameters, as one flat dictionary from path to array."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import traverse_util

from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.dense import TRANSPOSED_KERNEL

Params = dict[str, Any]


def variables(params: Params) -> dict[str, Any]:
    """The nested form that Linen's `apply` takes."""
    return {"params": traverse_util.unflatten_dict(params, sep="/")}


def flat_params(nested: Any) -> Params:
    """The flat form of what Linen's `init` gives."""
    return traverse_util.flatten_dict(nested["params"], sep="/")


def narrowed(params: Params, dtype: str) -> Params:
    """Weights that will not be trained, with each kernel in the type that it is multiplied in."""
    return {
        path: jnp.asarray(value, dtype if path.endswith("kernel") else "float32")
        for path, value in params.items()
    }


def _merged(dtype: str, transposed: jax.Array, down: jax.Array, up: jax.Array) -> jax.Array:
    change = jnp.matmul(up.T, down.T, preferred_element_type=jnp.float32, precision="highest")
    return (transposed + change).astype(dtype)


_merge_adapter = StoredProgram(_merged, static=1)


def for_inference(path: str, value: Any, adapters: Params, dtype: str) -> tuple[str, jax.Array]:
    """One parameter as decoding wants it: a kernel is transposed, merged and narrowed."""
    layer, _, name = path.rpartition("/")
    if name != "kernel":
        return path, _placed(value, "float32")
    if f"{layer}/lora_up" in adapters:
        down, up = adapters[f"{layer}/lora_down"], adapters[f"{layer}/lora_up"]
        return f"{layer}/{TRANSPOSED_KERNEL}", _merge_adapter(dtype, value.T, down, up)
    return f"{layer}/{TRANSPOSED_KERNEL}", _placed(value.T, dtype)


def _placed(value: Any, dtype: str) -> jax.Array:
    """NumPy converts its own arrays, since JAX would compile a program for each shape."""
    return jax.device_put(value.astype(dtype, copy=False))
