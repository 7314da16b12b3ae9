"""The decider's parameters: their shapes, and their values before training."""

import jax
import numpy as np

from qdmr_jax.layers.params import Params, flat_params
from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.examples import EncodedExample, Widths, pack_batch
from qdmr_jax.models.transition.symbols import END, Codec


def is_backbone(path: str) -> bool:
    """Whether a pretrained checkpoint has this parameter."""
    return path.startswith("bart/") and "/lora_" not in path


def random_params(network: Decider, seed: int, with_backbone: bool = True) -> Params:
    batch = pack_batch([[EncodedExample([0], [END], [])]], Widths(1, 1, 1), [0])

    @jax.jit
    def initialise(key: jax.Array) -> Params:
        params = flat_params(network.init(key, batch))
        return {path: params[path] for path in params if with_backbone or not is_backbone(path)}

    return initialise(jax.random.key(seed))


def symbol_embeddings(embedding: np.ndarray, codec: Codec) -> Params:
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
