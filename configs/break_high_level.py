"""The transition parser on BREAK's high-level QDMR.

    python launch/train.py --config=configs/break_high_level.py[:variant+variant]

The recipe and the variants are those of break.py, but for what is below.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_LOW_LEVEL = built_in("break")

RECIPE = _LOW_LEVEL["RECIPE"] | {"data.level": "high"}
_STAGE = {
    **_LOW_LEVEL["VARIANTS"]["lora"],
    "model.dropout": 0.0,
    "eval.split": "holdout",
    "eval.holdout_rows": 1000,
}
VARIANTS = _LOW_LEVEL["VARIANTS"] | {
    "finetune": _LOW_LEVEL["VARIANTS"]["finetune"] | {"train.start_from": "high"},
    # The model in the package: an epoch of BREAK, more with model-labelled examples,
    # tools/distil.py, and then the rows in labels/.
    "one_epoch": {**_STAGE, "train.learning_rate": 7e-4, "train.max_steps": 500, "eval.every": 500},
    "with_constraints": {
        **_STAGE,
        "train.start_from": "break_high_level:one_epoch",
        "data.constraints": 3000,
        "train.max_steps": 900,
        "eval.every": 900,
    },
    "teacher": {
        key: value
        for key, value in _LOW_LEVEL["VARIANTS"]["teacher"].items()
        if not key.startswith("data.repeats.")  # this level's training set is whole
    },
    "distilled": {
        **_LOW_LEVEL["VARIANTS"]["distilled"],
        "train.start_from": "break_high_level:with_constraints",
        "data.constraints": 5000,
    },
    "shipped": {
        key: 0.05 if key.startswith("data.repeats.") else value
        for key, value in _LOW_LEVEL["VARIANTS"]["shipped"].items()
    }
    | {
        "train.start_from": "break_high_level:distilled",
        "data.constraints": 1200,
        "train.learning_rate": 8e-4,
        "train.max_steps": 3000,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
