"""The transition parser on BREAK's high-level QDMR.

    python launch/train.py --config=configs/break_high_level.py[:variant+variant]

The recipe and the variants are those of break.py, but for what is below.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_LOW_LEVEL = built_in("break")

RECIPE = _LOW_LEVEL["RECIPE"] | {"data.level": "high"}
VARIANTS = _LOW_LEVEL["VARIANTS"] | {
    "finetune": _LOW_LEVEL["VARIANTS"]["finetune"] | {"train.start_from": "high"},
    "shipped": {
        **_LOW_LEVEL["VARIANTS"]["first_stage"],
        "model.dropout": 0.0,
        "train.max_steps": 500,
        "eval.every": 500,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
