"""A small random model on a few bundled, model-labelled examples. It needs no network.

    python launch/train.py --config=configs/tiny.py

It is `break:tiny`, and learns its 32 examples by heart in under a minute on two cores.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_BREAK = built_in("break")

VARIANTS = _BREAK["VARIANTS"]
RECIPE = _BREAK["RECIPE"] | VARIANTS["tiny"]


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
