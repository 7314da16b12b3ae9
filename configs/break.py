"""The transition parser on BREAK, with the paper's recipe.

    python launch/train.py --config=configs/break.py[:variant+variant]

Variants: lora, holdout, rebalanced, first_stage, shipped, the baseline bart, and the ablations
literal, no_interaction, no_pointer and full_vocabulary. docs/training.md has the keys, and
docs/results.md the scores.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.configs import break_config


def get_config(variants: str | None = None) -> ConfigDict:
    return break_config(variants)
