"""The transition parser on BREAK, with the paper's recipe.

    python launch/train.py --config=configs/break.py[:variant+variant]

Expect about 37.6 NormEM and 49.4 LF-EM on dev after 6 epochs of 25,734 rows.
docs/training.md explains each key, and docs/results.md has the scores.
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.tasks.qdmr.task import TINY_DATA
from qdmr_jax.training.recipes import build_config

RECIPE = {
    "task": "transition",
    "data.level": "low",
    "model.backbone": "facebook/bart-base",
    "model.interaction": "residual",
    "model.pointer": True,
    "model.full_vocabulary": False,
    "model.lora_rank": 0,  # all weights are trained
    "model.dropout": 0.1,
    "train.batch_size": 32,
    "train.epochs": 20,
    # The paper gives no rates, warm-up or clipping. docs/results.md says how this rate was chosen,
    # and the rest follow Hasson and Berant's BART parser.
    "train.backbone_learning_rate": 1e-4,
    "train.learning_rate": 3e-4,  # for the new heads
    "train.schedule": "linear",
    "train.warmup_fraction": 0.06,
    "train.clip_norm": 1.0,
    "eval.split": "dev",
    "eval.patience": 5,
}

# The backbone is frozen, so its rate is unused; stored runs have this one, and must still resume.
_ADAPTERS = {"model.lora_rank": 32, "train.backbone_learning_rate": 2e-5}
# On held-out rows, one epoch at this rate beat one at half of it, for plain BART too.
_LORA = {**_ADAPTERS, "train.learning_rate": 1.4e-3}
_HOLDOUT = {"eval.split": "holdout"}
_FIRST_STAGE = {
    **_LORA,
    **_HOLDOUT,
    "train.learning_rate": 7e-4,
    "train.max_steps": 900,
    "eval.every": 900,
}
# Brings a partial training set, half of it from ATIS and Spider, near to BREAK's own mix.
_REBALANCED = {
    "data.model_labelled": 11_000,
    "data.repeats.prerelease": 0.0,
    "data.repeats.clevr": 2.0,
    **{f"data.repeats.{source}": 0.4 for source in ("academic", "atis", "geo", "spider")},
    **{f"data.repeats.{source}": 4.0 for source in ("comqa", "cwq", "drop", "nlvr2")},
}
_LATE_STAGE = {
    **_LORA,
    **_HOLDOUT,
    "model.dropout": 0.0,
    "data.repeats.prerelease": 0.3,
    **{f"data.repeats.{source}": 0.4 for source in ("academic", "atis", "spider")},
    **{f"data.repeats.{source}": 2.0 for source in ("cwq", "drop")},
    "data.repeats.geo": 0.6,
    "data.repeats.nlvr2": 2.5,
    "data.repeats.comqa": 3.0,
}
_LONG_STAGE = {
    **_LATE_STAGE,
    "data.model_labelled": 500,
    "data.constraints": 2000,
    "data.repeats.clevr": 1.3,
    "data.repeats.comqa": 2.0,
    "data.repeats.nlvr2": 1.7,
    "train.int8": True,
    "train.learning_rate": 1e-3,
    "train.warmup_fraction": 0.02,
    "train.max_steps": 2300,
    "eval.every": 2300,
}
_SOURCES = ("academic", "atis", "clevr", "comqa", "cwq", "drop", "geo", "hotpot", "nlvr2", "spider")
_DISTILLING = {
    **_HOLDOUT,
    "eval.holdout_rows": 1000,  # two of the sources have few rows to spare
    "train.adam_beta2": 0.98,
}

VARIANTS: dict[str, dict[str, Any]] = {
    "lora": _LORA,
    "holdout": _HOLDOUT,
    "rebalanced": _REBALANCED,
    # Teaches a shipped model a user's own rows: --config.data.dir=FOLDER_OR_FILE.
    "finetune": {
        "train.finetune": True,
        "train.start_from": "low",
        "data.distilled": 1.0,  # general questions for each of the user's rows, against forgetting
        **_ADAPTERS,
        "model.dropout": 0.0,
        "train.batch_size": 16,
        "train.epochs": 4,
        "train.learning_rate": 3e-4,
        "train.warmup_fraction": 0.1,
        "eval.split": "auto",
        "eval.holdout_rows": 500,
        "eval.patience": None,
    },
    # A small random model that learns 32 bundled examples by heart, with no network.
    "tiny": {
        "data.dir": str(TINY_DATA),
        "model.backbone": None,
        "model.lexicon_min_count": 1,
        "model.precision": "float32",
        "train.batch_size": 8,
        "train.max_steps": 400,
        "train.learning_rate": 3e-3,
        "train.backbone_learning_rate": 3e-3,
        "eval.every": 400,
        "eval.patience": None,
        "report.search": "greedy",  # validation has compiled it already
    },
    # The paper's baseline.
    "bart": {
        "task": "seq2seq",
        "model.interaction": "none",
        "model.pointer": False,
        "model.full_vocabulary": True,
    },
    # Ablations.
    "literal": {"model.interaction": "literal"},
    "no_interaction": {"model.interaction": "none"},
    "no_pointer": {"model.pointer": False},
    "full_vocabulary": {"model.full_vocabulary": True},
    # The model in the package.
    "first_stage": _FIRST_STAGE,
    "second_stage": {
        **_FIRST_STAGE,
        **_REBALANCED,
        "train.start_from": "break:first_stage",
        "model.dropout": 0.0,
        "train.max_steps": 1260,
        "eval.every": 1260,
    },
    "third_stage": {
        **_LATE_STAGE,
        "train.start_from": "break:second_stage",
        "data.model_labelled": 1500,
        "train.max_steps": 646,
        "eval.every": 646,
    },
    "fourth_stage": {
        **_LATE_STAGE,
        "train.start_from": "break:third_stage",
        "data.model_labelled": 1000,
        "data.constraints": 2500,
        "train.learning_rate": 1e-3,
        "train.warmup_fraction": 0.03,
        "train.max_steps": 1300,
        "eval.every": 1300,
    },
    "fifth_stage": _LONG_STAGE | {"train.start_from": "break:fourth_stage"},
    "sixth_stage": {
        **_LONG_STAGE,
        "train.start_from": "break:fifth_stage",
        "model.dropout": 0.1,
        "data.model_labelled": 0,
        "train.max_steps": 1600,
        "eval.every": 1600,
    },
    # tools/distil.py trains "distilled" towards several teachers; docs/results.md has the commands.
    "teacher": {
        **_DISTILLING,
        **{f"data.repeats.{group}": 0.5 for group in ("academic", "atis", "spider", "prerelease")},
        **{f"data.repeats.{source}": 1.3 for source in ("cwq", "drop", "nlvr2")},
        "data.repeats.comqa": 1.5,
        "data.constraints": 2000,
        "model.backbone": "facebook/bart-large-cnn",
        "train.batch_size": 128,
        "train.epochs": 10,
        "train.backbone_learning_rate": 7e-5,
        "train.warmup_fraction": 0.1,
        "train.checkpoint_every": 5000,  # each is about 5 GB
    },
    "distilled": {
        **_LORA,
        **_DISTILLING,
        "train.start_from": "break:sixth_stage",
        "data.constraints": 10_000,
        "model.dropout": 0.0,
        "train.batch_size": 192,
        "train.warmup_fraction": 0.03,
    },
    # Goes on from "distilled", mostly on the rows in labels/.
    "shipped": {
        **_LORA,
        **_DISTILLING,
        **{f"data.repeats.{source}": 0.1 for source in _SOURCES},
        "train.start_from": "break:distilled",
        "data.constraints": 800,
        "train.int8": True,
        "train.learning_rate": 6e-4,
        "train.warmup_fraction": 0.03,
        "train.max_steps": 2200,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
