"""The decider's parameters, as one flat dictionary from path to array."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util

from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.batching.packing import EncodedExample, Widths, pack_batch
from qdmr_jax.layers.dense import TRANSPOSED_KERNEL
from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.bart_seq2seq.network import network_for
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.symbols import END, Codec

Params = dict[str, Any]


def variables(params: Params) -> dict[str, Any]:
    """The nested form that Linen's `apply` takes."""
    return {"params": traverse_util.unflatten_dict(params, sep="/")}


def is_backbone(path: str) -> bool:
    """Whether a pretrained checkpoint has this parameter."""
    return path.startswith("bart/") and "/lora_" not in path


def random_params(config: ModelConfig, seed: int, with_backbone: bool = True) -> Params:
    batch = pack_batch([[EncodedExample([0], [END], [])]], Widths(1, 1, 1), [0])

    @jax.jit
    def initialise(key: jax.Array) -> Params:
        params = traverse_util.flatten_dict(network_for(config).init(key, batch)["params"], sep="/")
        return {path: params[path] for path in params if with_backbone or not is_backbone(path)}

    return initialise(jax.random.key(seed))


def initial_params(
    config: ModelConfig, backbone: Backbone | None, codec: Codec, seed: int
) -> Params:
    """The backbone's weights and new heads; with no backbone, random weights throughout."""
    if backbone is None:
        return random_params(config, seed)
    params = random_params(config, seed, with_backbone=False) | dict(backbone.weights())
    new_symbols = _symbol_embeddings(params["bart/embedding"], codec)
    return params | {path: table for path, table in new_symbols.items() if path in params}


def _symbol_embeddings(embedding: np.ndarray, codec: Codec) -> Params:
    """Starts each new symbol from the text that BREAK writes in its place."""

    def embed(text: str) -> np.ndarray:
        return embedding[list(codec.tokens(text))].mean(axis=0)

    end = embedding[codec.end_token]
    numbers = np.stack([embed(str(step + 1)) for step in range(MAX_STEPS)])
    step_inputs = (embed(" ;") + numbers) * 0.5**0.5
    step_inputs[0] = end  # what BART's decoder starts from
    return {
        "step_inputs": step_inputs,
        "reference_inputs": (embed(" #") + numbers) * 0.5**0.5,
        "reference_outputs": numbers,
        "symbol_outputs": np.stack([embed(" ;"), end, embed(" #")]),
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
