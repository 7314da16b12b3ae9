"""The transition parser on BREAK's high-level QDMR, with the paper's recipe.

    python launch/train.py --config=configs/break_high_level.py[:variant+variant]

The variants are those of break.py. docs/results.md has the run time and scores of `shipped`.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.configs import break_high_level_config


def get_config(variants: str | None = None) -> ConfigDict:
    return break_high_level_config(variants)
