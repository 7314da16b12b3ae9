"""Parameters, as one flat dictionary from path to array."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import traverse_util
from ml_collections import ConfigDict

from qdmr_jax.layers import backend
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.dense import FROZEN_KERNEL, TRANSPOSED_KERNEL
from qdmr_jax.layers.int8 import frozen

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


_freeze = StoredProgram(frozen, static=0)


def trains_in_int8(options: ConfigDict) -> bool:
    """A run's `train.int8` holds only where int8 is quicker."""
    return options.get("int8", False) and backend.has_int8()


def frozen_in_int8(params: Params) -> Params:
    """As `narrowed`, with each kernel in int8 for the products of a training step."""
    kernels = {path for path in params if path.endswith("/kernel")}
    return narrowed({path: params[path] for path in params if path not in kernels}, "float32") | {
        path.removesuffix("kernel") + FROZEN_KERNEL: _freeze(params[path]) for path in kernels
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
