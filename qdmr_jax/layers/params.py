"""Parameters, as one flat dictionary from path to array."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import traverse_util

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


@functools.partial(jax.jit, static_argnames="dtype")
def _merge_adapter(transposed: jax.Array, down: jax.Array, up: jax.Array, dtype: str) -> jax.Array:
    change = jnp.matmul(up.T, down.T, preferred_element_type=jnp.float32, precision="highest")
    return (transposed + change).astype(dtype)


def for_inference(path: str, value: Any, adapters: Params, dtype: str) -> tuple[str, jax.Array]:
    """One parameter as decoding wants it: a kernel is transposed, merged and narrowed."""
    layer, _, name = path.rpartition("/")
    if name != "kernel":
        return path, jnp.asarray(value, jnp.float32)
    if f"{layer}/lora_up" in adapters:
        down, up = adapters[f"{layer}/lora_down"], adapters[f"{layer}/lora_up"]
        return f"{layer}/{TRANSPOSED_KERNEL}", _merge_adapter(value.T, down, up, dtype)
    return f"{layer}/{TRANSPOSED_KERNEL}", jnp.asarray(value.T).astype(dtype)
