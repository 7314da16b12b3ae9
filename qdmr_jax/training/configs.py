"""The keys that all configurations share, and the transition parser's built-in ones."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from qdmr_jax.errors import InputError

REPEATED_GROUPS = (
    *("academic", "atis", "clevr", "comqa", "cwq", "drop", "geo", "hotpot", "nlvr2", "spider"),
    "prerelease",
)

_LORA = {"model.lora_rank": 32, "train.learning_rate": 7e-4}
_HOLDOUT = {"eval.split": "holdout"}
_FIRST_STAGE = {**_LORA, **_HOLDOUT, "train.max_steps": 900, "eval.every": 900}
# Brings our partial training set, half of it from ATIS and Spider, near to BREAK's own mix.
_REBALANCED = {
    "data.model_labelled": 11_000,
    "data.repeats.prerelease": 0.0,
    "data.repeats.clevr": 2.0,
    **{f"data.repeats.{source}": 0.4 for source in ("academic", "atis", "geo", "spider")},
    **{f"data.repeats.{source}": 4.0 for source in ("comqa", "cwq", "drop", "nlvr2")},
}

VARIANTS: dict[str, Mapping[str, Any]] = {
    "lora": _LORA,
    "bart": {
        "task": "seq2seq",
        "model.interaction": "none",
        "model.pointer": False,
        "model.full_vocabulary": True,
    },
    "literal": {"model.interaction": "literal"},
    "no_interaction": {"model.interaction": "none"},
    "no_pointer": {"model.pointer": False},
    "full_vocabulary": {"model.full_vocabulary": True},
    "holdout": _HOLDOUT,
    "rebalanced": _REBALANCED,
    "first_stage": _FIRST_STAGE,
    "shipped": {
        **_FIRST_STAGE,
        **_REBALANCED,
        "train.start_from": "break:first_stage",
        "model.dropout": 0.0,
        "train.max_steps": 1260,
        "eval.every": 1260,
    },
}
_HIGH_LEVEL_VARIANTS = VARIANTS | {
    "shipped": {
        **_FIRST_STAGE,
        "model.dropout": 0.0,
        "train.max_steps": 500,
        "eval.every": 500,
    }
}


def loop_config(task: str) -> ConfigDict:
    """The keys that every task has. docs/training.md explains them."""
    return ConfigDict(
        {
            "task": task,
            "seed": 0,
            "data": {"dir": placeholder(str), "fraction": 1.0},
            "model": {"dropout": 0.1, "precision": "auto"},
            "train": {
                "batch_size": 32,
                "microbatches": 1,
                "shard_weights": False,
                "epochs": 20,
                "max_steps": placeholder(int),
                "learning_rate": 3e-4,
                "schedule": "linear",
                "warmup_fraction": 0.06,
                "adam_beta2": 0.999,
                "adam_epsilon": 1e-8,
                "clip_norm": 1.0,
                "log_every": 10,
                "checkpoint_every": 200,
            },
            "eval": {
                "every": placeholder(int),
                "max_examples": placeholder(int),
                "search": "greedy",
                "patience": 5,
            },
        }
    )


def _paper_recipe() -> ConfigDict:
    config = loop_config("transition")
    config.data.update(level="low", model_labelled=0, repeats=dict.fromkeys(REPEATED_GROUPS, 1.0))
    config.model.update(
        backbone="facebook/bart-base",
        revision=placeholder(str),
        interaction="residual",
        pointer=True,
        full_vocabulary=False,
        lexicon_min_count=5,
        lora_rank=0,
    )
    config.train.update(backbone_learning_rate=2e-5, start_from=placeholder(str))
    config.eval.split = "dev"
    return config.lock()


def with_variants(
    config: ConfigDict, variants: str | None, known: Mapping[str, Mapping[str, Any]] = VARIANTS
) -> ConfigDict:
    for name in variants.split("+") if variants else ():
        if name not in known:
            raise InputError(f"unknown variant {name!r}; use {', '.join(known)}, joined by +")
        config.update_from_flattened_dict(known[name])
    return config


def break_config(variants: str | None = None) -> ConfigDict:
    return with_variants(_paper_recipe(), variants)


def break_high_level_config(variants: str | None = None) -> ConfigDict:
    config = _paper_recipe()
    config.data.level = "high"
    return with_variants(config, variants, _HIGH_LEVEL_VARIANTS)


def tiny_config(variants: str | None = None) -> ConfigDict:
    config = _paper_recipe()
    config.update_from_flattened_dict(
        {
            "data.dir": str(Path(__file__).parent.parent / "tasks" / "qdmr" / "tiny"),
            "model.backbone": None,
            "model.lexicon_min_count": 1,
            "model.precision": "float32",
            "train.batch_size": 8,
            "train.max_steps": 400,
            "train.learning_rate": 3e-3,
            "train.backbone_learning_rate": 3e-3,
            "eval.every": 400,
            "eval.patience": None,
        }
    )
    return with_variants(config, variants)
