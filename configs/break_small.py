"""The small transition parser: MiniLM and two new decoder layers, for both levels of BREAK.

python launch/train.py --config=configs/break_small.py[:variant+variant]

The model in the package has 48.9 LF-EM on dev at the low level, and 58.8 at the high. It also
learnt from parses of unlabelled questions. Those were written by a smaller run of this config,
which had learnt from base models' parses of them. To rebuild it with the shipped base models as its
teachers, for each level, from the first 15,304 (low) or 5,479 (high) lines of its list:

    python tools/unlabelled_questions.py DATA --level low --output questions.jsonl
    qdmr-jax parse --level low --input questions.jsonl --output parsed.csv
    python tools/join_labels.py nlvr2.csv parsed.csv --output low.csv

nlvr2.csv is from tools/label_nlvr2.py, for the low level only. Then:

    qdmr-jax train --config=break_small:shipped --workdir=run \\
        --config.data.extra=low.csv --config.data.other_extra=high.csv
    python tools/fit_reranker.py run --level low --margin 1.5 --output low    # and for high
    python tools/pack_small.py low high --output qdmr_jax/shipped/small

A rebuild will differ a little. Ours called the training step from a script, whose schedule followed
the clock and ended at step 9,920. MiniLM's starting weights were rounded by about 2% of their
spread, and the trained ones by under 1%.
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
    "train.learning_rate": 1e-4,
}

VARIANTS: dict[str, dict[str, Any]] = {
    "tiny": _BASE["tiny"]
    | {"data.other_level": 0.0, "model.decoder_layers": 1, "eval.split": "dev"},
    "finetune": _FINETUNE,
    "finetune_high": _FINETUNE | {"data.level": "high", "train.start_from": "small_high"},
    # The model in the package.
    "shipped": {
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
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
