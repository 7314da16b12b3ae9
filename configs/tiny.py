"""A small random model on a few bundled, model-labelled examples. It needs no network.

    python launch/train.py --config=configs/tiny.py

It learns its 32 examples by heart in 400 steps, in under a minute on two cores.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.configs import tiny_config


def get_config(variants: str | None = None) -> ConfigDict:
    return tiny_config(variants)
