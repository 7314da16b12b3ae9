"""The small parser's weights before training."""

import numpy as np

from qdmr_jax.layers.params import Params
from qdmr_jax.models.small_transition.network import EMBEDDING_SPREAD
from qdmr_jax.models.transition.params import symbol_embeddings
from qdmr_jax.models.transition.symbols import Codec

EMBEDDING = "small/bert/embedding"
_FIRST_LAYER = "small/decoder_0/cross_attention"


def ready_to_copy(params: Params, codec: Codec) -> Params:
    """These, changed so that the decoder goes on with the question from the last word written."""
    embedding = np.asarray(params[EMBEDDING])
    centred = embedding - (centre := embedding.mean(axis=0))
    tied = EMBEDDING_SPREAD * centred / centred.std(axis=1, keepdims=True)
    same = np.eye(len(centre), dtype=np.float32)
    paths = {
        "query": same[::-1],  # undoes `ReversedInput`
        "key": np.concatenate([same, 0 * same]),
        "value": np.concatenate([0 * same, same]),
        "output": same / 2,
    }
    changed = {"small/centre": centre, **symbol_embeddings(tied, codec)}
    for name, path in paths.items():
        kernel = f"{_FIRST_LAYER}/{name}/kernel"
        changed[kernel] = params[kernel] / 2 + path
    return params | {path: value for path, value in changed.items() if path in params}
