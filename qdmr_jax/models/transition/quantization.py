"""Which of the decider's kernels become int8, and how."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.dense import TRANSPOSED_KERNEL
from qdmr_jax.layers.int8 import quantized
from qdmr_jax.layers.params import Params

# It reads a maximum, a few features of which are so large that the rest would round to nothing.
_KEPT_WHOLE = f"interaction/output/{TRANSPOSED_KERNEL}"
_EXPAND = f"/feed_forward/expand/{TRANSPOSED_KERNEL}"

_quantize = StoredProgram(quantized, static=0)


def _input_sizes(layer: str, params: Params) -> np.ndarray:
    """The norm before a feed-forward layer makes a few features ten times the others."""
    gains = params.get(f"{layer}/after_cross/norm/scale", params[f"{layer}/after_self/norm/scale"])
    sizes = np.abs(np.asarray(gains)) + 1e-6
    return np.maximum(sizes / np.median(sizes), 1)


def in_int8(for_inference: Iterable[tuple[str, Any]]) -> Params:
    """Takes them one at a time, so that few float kernels are ever held together."""
    params = {}
    for path, value in for_inference:
        is_ready = path.endswith(TRANSPOSED_KERNEL) and not path.endswith(_EXPAND)
        params[path] = _quantize(value) if is_ready and path != _KEPT_WHOLE else value
    for path in params:
        if path.endswith(_EXPAND):
            params[path] = _quantize(params[path], _input_sizes(path.removesuffix(_EXPAND), params))
    return params
