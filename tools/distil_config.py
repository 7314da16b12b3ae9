"""The recipes of tools/distil.py. Only tiny models have been trained with them, so none is tuned.

qdmr-jax train --config=tools/distil_config.py:teacher[+high]
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_BREAK = built_in("break")
_REPEATS = {
    **{f"data.repeats.{group}": 0.5 for group in ("academic", "atis", "spider", "prerelease")},
    **{f"data.repeats.{source}": 1.3 for source in ("cwq", "drop", "nlvr2")},
    "data.repeats.comqa": 1.5,
}

RECIPE = _BREAK["RECIPE"] | {
    "eval.split": "holdout",
    "eval.holdout_rows": 1000,  # two of the sources have few rows to spare
    "train.adam_beta2": 0.98,
}
VARIANTS: dict[str, dict[str, Any]] = {
    "teacher": {
        **_REPEATS,
        "data.constraints": 2000,
        "model.backbone": "facebook/bart-large-cnn",
        "train.batch_size": 128,
        "train.epochs": 10,
        "train.backbone_learning_rate": 7e-5,
        "train.warmup_fraction": 0.1,
        "train.checkpoint_every": 5000,  # each is about 5 GB
    },
    "student": {
        **_BREAK["VARIANTS"]["lora"],
        "data.constraints": 10_000,
        "model.dropout": 0.0,
        "train.batch_size": 192,
        "train.warmup_fraction": 0.03,
    },
    "high": {"data.level": "high", **dict.fromkeys(_REPEATS, 1.0)},
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
