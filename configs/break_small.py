"""The small transition parser: MiniLM and two new decoder layers, for both levels of BREAK.

python launch/train.py --config=configs/break_small.py[:variant+variant]

The model in the package has 51.5 LF-EM on dev at the low level, and 62.7 at the high.
docs/results.md has the commands that rebuild it.
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_BASE = built_in("break")["VARIANTS"]

RECIPE = {
    "task": "small_transition",
    "data.level": "low",
    "data.other_level": 1.0,
    "model.backbone": "sentence-transformers/all-MiniLM-L6-v2",
    "model.decoder_layers": 2,
    "model.interaction": "none",
    "model.dropout": 0.1,
    "train.batch_size": 32,
    "train.epochs": 20,
    "train.backbone_learning_rate": 2.5e-4,
    "train.learning_rate": 7e-4,
    "train.warmup_fraction": 0.06,
    "train.adam_beta2": 0.98,
    "eval.split": "holdout",
    "eval.holdout_rows": 1000,
}
_FINETUNE = _BASE["finetune"] | {
    "train.start_from": "small_low",
    "data.other_level": 0.0,
    "model.lora_rank": 0,
    "train.backbone_learning_rate": 5e-5,
    "train.epochs": 12,  # on held-out rows, 4 learnt less of the domain, and forgot more
}

VARIANTS: dict[str, dict[str, Any]] = {
    "tiny": _BASE["tiny"]
    | {"data.other_level": 0.0, "model.decoder_layers": 1, "eval.split": "dev"},
    "finetune": _FINETUNE,
    "finetune_high": _FINETUNE | {"data.level": "high", "train.start_from": "small_high"},
    # The model in the package. Most rows are the base models' parses in the second stage, and
    # those of labels/ in the last.
    "first_stage": {
        "data.model_labelled": 4000,
        "data.constraints": 4000,
        "data.other_level": 1.5,
        "data.repeats.prerelease": 0.4,
        **{f"data.repeats.{source}": 0.6 for source in ("academic", "atis", "spider")},
        **{f"data.repeats.{source}": 1.5 for source in ("clevr", "cwq", "drop", "nlvr2")},
        "data.repeats.comqa": 2.0,
        "train.batch_size": 128,
        "train.backbone_learning_rate": 3e-4,
        "train.learning_rate": 1e-3,
        "train.warmup_fraction": 0.04,
        "train.max_steps": 10_000,
        "train.checkpoint_every": 2500,
        "train.log_every": 100,
        "eval.every": 10_000,
    },
    "second_stage": {
        "train.start_from": "break_small:first_stage",
        "data.constraints": 5000,
        "data.other_level": 0.6,
        "data.repeats.prerelease": 0.3,
        **{f"data.repeats.{source}": 0.5 for source in ("academic", "atis", "spider")},
        "train.batch_size": 64,
        "train.backbone_learning_rate": 1.5e-4,
        "train.learning_rate": 5e-4,
        "train.warmup_fraction": 0.02,
        "train.max_steps": 9000,
        "train.checkpoint_every": 1000,
        "train.log_every": 100,
        "eval.every": 9000,
    },
    "shipped": {
        **{key: 0.2 for key in _BASE["shipped"] if key.startswith("data.repeats.")},
        "train.start_from": "break_small:second_stage",
        "data.constraints": 1500,
        "data.other_level": 0.1,
        "train.batch_size": 64,
        "train.backbone_learning_rate": 1e-4,
        "train.learning_rate": 3e-4,
        "train.warmup_fraction": 0.02,
        "train.max_steps": 2800,
        "train.checkpoint_every": 1000,
        "train.log_every": 100,
        "eval.every": 2800,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
