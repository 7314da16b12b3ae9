"""The small transition parser: MiniLM and three new decoder layers, for both levels of BREAK.

python launch/train.py --config=configs/break_small.py[:variant+variant]

The model in the package has 46.3 LF-EM on dev at the low level, and 57.0 at the high. It also
learnt from the base models' parses of unlabelled questions. For each level, from the first 15,304
(low) or 5,479 (high) lines of its list:

    python tools/unlabelled_questions.py DATA --level low --output questions.jsonl
    qdmr-jax parse --level low --search greedy --input questions.jsonl --output parsed.csv
    python tools/join_labels.py nlvr2.csv parsed.csv --output low.csv

nlvr2.csv is from tools/label_nlvr2.py, for the low level only. It was the first stage's only extra
file. Then:

    qdmr-jax train --config=break_small:first_stage --config.data.extra=nlvr2.csv --workdir=first
    qdmr-jax train --config=break_small:shipped --config.train.start_from=first --workdir=run \\
        --config.data.extra=low.csv --config.data.other_extra=high.csv
    python tools/fit_reranker.py run --level low --margin 1.5 --output low    # and for high
    python tools/pack_small.py low high --output qdmr_jax/shipped/small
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
    "model.decoder_layers": 3,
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
_STAGE = {
    "model.dropout": 0.0,
    "data.constraints": 2000,
    "data.other_made": 0.5,
    "data.repeats.prerelease": 0.3,
    **{f"data.repeats.{source}": 0.35 for source in ("academic", "atis", "spider")},
    **{f"data.repeats.{source}": 2.0 for source in ("cwq", "drop")},
    "data.repeats.geo": 0.6,
    "data.repeats.nlvr2": 2.5,
    "data.repeats.comqa": 3.0,
    "train.checkpoint_every": 500,
}
_FINETUNE = _BASE["finetune"] | {
    "train.start_from": "small_low",
    "data.other_level": 0.0,
    "model.lora_rank": 0,
    "train.backbone_learning_rate": 5e-5,
    "train.learning_rate": 1e-4,
}

VARIANTS: dict[str, dict[str, Any]] = {
    "tiny": _BASE["tiny"]
    | {"data.other_level": 0.0, "model.decoder_layers": 1, "eval.split": "dev"},
    "finetune": _FINETUNE,
    "finetune_high": _FINETUNE | {"data.level": "high", "train.start_from": "small_high"},
    # The model in the package.
    "first_stage": {**_STAGE, "train.max_steps": 2000, "eval.every": 2000},
    "shipped": {
        **_STAGE,
        "train.start_from": "break_small:first_stage",
        "data.other_made": 0.4,
        "data.repeats.clevr": 1.5,
        "data.repeats.nlvr2": 2.0,
        "train.warmup_fraction": 0.02,
        "train.max_steps": 4500,
        "eval.every": 4500,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
