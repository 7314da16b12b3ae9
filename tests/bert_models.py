"""Small models over BERT with random weights, for comparing with plain loops."""

import dataclasses

import jax
import numpy as np

from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.models.registry import family_of
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.training.config_loading import load_config

EXAMPLES = [
    Example("a", "red cubes on red Mats", Graph(("cubes", "#1 that are red", "#2 on Mats"))),
    Example("b", "How many cubes?", Graph(("cubes", "number of #1"))),
    Example("c", "balls that are red", Graph(("balls", "#1 that are red"))),
]


def random_model(name, **keys):
    """No weight is zero, and only words that occur twice are in the vocabulary."""
    config = load_config(f"{name}:tiny", {"model.min_count": "2", "model.dropout": "0", **keys})
    model, random = family_of(config.task).untrained(config, EXAMPLES), np.random.default_rng(0)
    params = {
        path: random.normal(path.endswith("scale"), 0.15, like.shape).astype("float32")
        for path, like in jax.eval_shape(lambda: model.random_params(0)).items()
    }
    return dataclasses.replace(model, params=params)


def packed(rows, keys=None, width=24):
    """Rows of examples, each a dictionary of sequences."""
    return {
        name: pack_sequences([[one[name] for one in row] for row in rows], width, keys)
        for name in rows[0][0]
    }


def linear(params, layer, inputs):
    return inputs @ params[f"{layer}/kernel"] + params.get(f"{layer}/bias", 0)
