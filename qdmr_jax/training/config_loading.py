"""From `--config=NAME:VARIANTS` and `--config.KEY=VALUE` to a checked configuration."""

import difflib
import math
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.models.config import INTERACTIONS
from qdmr_jax.models.precision import PRECISIONS
from qdmr_jax.search.settings import SEARCHES
from qdmr_jax.training.configs import BUILT_IN

_Rule = tuple[Callable[[Any], bool], str]


def _one_of(*choices: str) -> _Rule:
    return lambda value: value in choices, f"one of {', '.join(choices)}"


_POSITIVE: _Rule = (lambda value: 0 < value < math.inf, "above 0")
_NOT_NEGATIVE: _Rule = (lambda value: 0 <= value < math.inf, "0 or more")
_BELOW_ONE: _Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_RULES: dict[str, _Rule] = {
    "seed": (lambda value: 0 <= value < 2**32, "from 0 to 2**32 - 1"),
    "data.level": _one_of("low", "high"),
    "data.fraction": (lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "model.interaction": _one_of(*INTERACTIONS),
    "model.lexicon_min_count": _POSITIVE,
    "model.lora_rank": _NOT_NEGATIVE,
    "model.dropout": _BELOW_ONE,
    "model.precision": _one_of(*PRECISIONS),
    "train.batch_size": _POSITIVE,
    "train.microbatches": _POSITIVE,
    "train.epochs": _POSITIVE,
    "train.max_steps": _POSITIVE,
    "train.learning_rate": _NOT_NEGATIVE,
    "train.backbone_learning_rate": _NOT_NEGATIVE,
    "train.warmup_fraction": _BELOW_ONE,
    "train.clip_norm": _POSITIVE,
    "train.log_every": _POSITIVE,
    "train.checkpoint_every": _POSITIVE,
    "eval.split": _one_of("dev", "holdout"),
    "eval.every": _POSITIVE,
    "eval.max_examples": _NOT_NEGATIVE,
    "eval.search": _one_of(*SEARCHES),
    "eval.patience": _POSITIVE,
}
_OPTIONAL = {
    "data.dir",
    "model.backbone",
    "model.revision",
    "train.max_steps",
    "eval.every",
    "eval.max_examples",
    "eval.patience",
}
_LOOP_KEYS = {
    "seed",
    "train.shard_weights",
    *(key for key in _RULES if key.startswith("train.")),
    "eval.every",
    "eval.patience",
}


def flatten(config: Mapping[str, Any]) -> dict[str, Any]:
    return traverse_util.flatten_dict(config, sep=".")


def _base_config(name: str, variants: str) -> ConfigDict:
    if name in BUILT_IN:
        return BUILT_IN[name](variants)
    if not Path(name).is_file():
        raise InputError(
            f"there is no config {name!r}; name a file or one of {', '.join(BUILT_IN)}"
        )
    try:
        get_config = runpy.run_path(name).get("get_config")
        config = get_config and (get_config(variants) if variants else get_config())
    except InputError:
        raise
    except Exception as error:  # the file is the user's, and so is whatever goes wrong in it
        raise InputError(f"{name} failed with {type(error).__name__}: {error}; mend it") from error
    if not isinstance(config, ConfigDict):
        raise InputError(f"{name} must define get_config, to return a config; see configs/break.py")
    if missing := sorted(_LOOP_KEYS - flatten(config.to_dict()).keys()):
        raise InputError(f"{name} gives no {missing[0]}; start from break_config()")
    return config


def _override(config: ConfigDict, key: str, text: str) -> None:
    keys = flatten(config.to_dict())
    if key not in keys:
        nearest = difflib.get_close_matches(key, keys, n=1, cutoff=0)[0]
        raise InputError(f"the config has no key {key}; did you mean --config.{nearest}?")
    if not text.strip():  # most often a shell variable that was not set
        raise InputError(f"--config.{key} is empty; give a value, or none")
    section, _, name = key.rpartition(".")
    parent = config[section] if section else config
    kind = parent.get_type(name)
    parse = {"true": True, "false": False}.__getitem__ if kind is bool else kind
    try:
        value = None if text.lower() == "none" else parse(text.lower() if kind is bool else text)
    except (KeyError, ValueError):
        raise InputError(f"--config.{key} must be of type {kind.__name__}, not {text!r}") from None
    parent[name] = value


def load_config(spec: str, overrides: Mapping[str, str] | None = None) -> ConfigDict:
    """`spec` is a built-in name or a Python file, then optionally ":variant+variant"."""
    name, _, variants = spec.partition(":")
    config = _base_config(name, variants)
    for key, text in (overrides or {}).items():
        _override(config, key, text)
    for key, value in flatten(config.to_dict()).items():
        is_valid, wanted = _RULES.get(key, (lambda _: True, "set"))
        if not (key in _OPTIONAL if value is None else is_valid(value)):
            raise InputError(f"--config.{key} is {value}; it must be {wanted}")
    if config.train.microbatches > config.train.batch_size:
        raise InputError(
            f"--config.train.microbatches is {config.train.microbatches}; "
            f"it must be at most the batch size, {config.train.batch_size}"
        )
    return config
