"""From `--config=NAME:VARIANTS` and `--config.KEY=VALUE` to a checked configuration."""

import difflib
import math
import re
import runpy
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.layers.matmul import PRECISIONS
from qdmr_jax.models.transition.config import INTERACTIONS
from qdmr_jax.search.settings import SEARCHES
from qdmr_jax.tasks.cwq.representations import DR, LF, SR
from qdmr_jax.training.configs import (
    REPEATED_GROUPS,
    VARIANTS,
    break_config,
    break_high_level_config,
    tiny_config,
)
from qdmr_jax.training.hsp_configs import cwq_hsp_config

BUILT_IN = {
    "break": break_config,
    "break_high_level": break_high_level_config,
    "tiny": tiny_config,
    "cwq_hsp": cwq_hsp_config,
}
_RECIPES = {"transition": break_config, "seq2seq": break_config, "hsp": cwq_hsp_config}

# These say how a run is carried out, not what it learns.
INCIDENTAL_KEYS = {
    "data.dir",
    "train.microbatches",
    "train.shard_weights",
    "train.log_every",
    "train.checkpoint_every",
}

_Rule = tuple[Callable[[Any], bool], str]


def _one_of(*choices: str) -> _Rule:
    return lambda value: value in choices, f"one of {', '.join(choices)}"


def _is_chain(stages: Sequence[str]) -> bool:
    *earlier, last = stages or [""]
    return len(set(stages)) == len(stages) and set(earlier) <= {DR, SR} and last in (DR, LF)


_POSITIVE: _Rule = (lambda value: 0 < value < math.inf, "above 0")
_NOT_NEGATIVE: _Rule = (lambda value: 0 <= value < math.inf, "0 or more")
_BELOW_ONE: _Rule = (lambda value: 0 <= value < 1, "at least 0 and below 1")
_AT_MOST_100: _Rule = (lambda value: 0 <= value <= 100, "from 0 to 100")
_RULES: dict[str, _Rule] = {
    "seed": (lambda value: 0 <= value < 2**32, "from 0 to 2**32 - 1"),
    "data.level": _one_of("low", "high"),
    "data.fraction": (lambda value: 0 < value <= 1, "above 0 and at most 1"),
    "data.model_labelled": (lambda value: 0 <= value <= 200_000, "from 0 to 200,000"),
    **{f"data.repeats.{group}": _AT_MOST_100 for group in REPEATED_GROUPS},
    "model.interaction": _one_of(*INTERACTIONS),
    "model.lexicon_min_count": _POSITIVE,
    "model.lora_rank": _NOT_NEGATIVE,
    "model.stages": (_is_chain, "dr, sr or both and then lf; lf alone; or sr,dr or dr alone"),
    **{f"model.{size}": _POSITIVE for size in ("width", "layers", "heads", "ffn_width")},
    "model.word_width": _POSITIVE,
    "model.pos_width": _NOT_NEGATIVE,
    "model.min_word_count": _POSITIVE,
    "model.dropout": _BELOW_ONE,
    "model.precision": _one_of(*PRECISIONS),
    "train.batch_size": _POSITIVE,
    "train.microbatches": _POSITIVE,
    "train.epochs": _POSITIVE,
    "train.max_steps": _POSITIVE,
    "train.learning_rate": _NOT_NEGATIVE,
    "train.backbone_learning_rate": _NOT_NEGATIVE,
    "train.warmup_fraction": _BELOW_ONE,
    "train.schedule": _one_of("linear", "inverse_sqrt"),
    "train.adam_beta2": _BELOW_ONE,
    "train.adam_epsilon": _POSITIVE,
    "train.label_smoothing": _BELOW_ONE,
    **{f"train.loss_weights.{stage}": _NOT_NEGATIVE for stage in (DR, SR)},
    "train.clip_norm": _POSITIVE,
    "train.log_every": _POSITIVE,
    "train.checkpoint_every": _POSITIVE,
    "eval.split": _one_of("dev", "holdout"),
    "eval.every": _POSITIVE,
    "eval.max_examples": _NOT_NEGATIVE,
    "eval.search": _one_of(*SEARCHES),
    "eval.patience": _POSITIVE,
}
# With their types, which a ConfigDict forgets when a key is set to None.
_OPTIONAL: dict[str, type] = {
    **dict.fromkeys(("data.dir", "data.glove", "model.backbone", "model.revision"), str),
    "train.start_from": str,
    **dict.fromkeys(("train.max_steps", "eval.every", "eval.max_examples", "eval.patience"), int),
}


_READERS: dict[type, Callable[[str], Any]] = {
    bool: lambda text: {"true": True, "false": False}[text.lower()],
    **dict.fromkeys((tuple, list), lambda text: tuple(re.findall(r"\w+", text.lower()))),
}


def flatten(config: Mapping[str, Any]) -> dict[str, Any]:
    """With lists for tuples, as a stored config has them."""
    flat = traverse_util.flatten_dict(config, sep=".")
    return {key: list(value) if isinstance(value, tuple) else value for key, value in flat.items()}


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
    return config


def _check_whole(config: ConfigDict, name: str) -> None:
    if (recipe := _RECIPES.get(config.get("task"))) is None:
        raise InputError(f"{name} names no known task; start from a file in configs/")
    if missing := sorted(flatten(recipe().to_dict()).keys() - flatten(config.to_dict()).keys()):
        raise InputError(
            f"{name} gives no {missing[0]} for its task; start from a file in configs/"
        )


def _check_plain(keys: Mapping[str, Any]) -> None:
    for key, value in VARIANTS["bart"].items():
        if keys[key] != value:
            raise InputError(f"--config.{key} is {keys[key]}; for plain BART it must be {value}")


def _override(config: ConfigDict, key: str, text: str) -> None:
    keys = flatten(config.to_dict())
    if key not in keys:
        nearest = difflib.get_close_matches(key, keys, n=1, cutoff=0)[0]
        raise InputError(f"the config has no key {key}; did you mean --config.{nearest}?")
    if not text.strip():  # most often a shell variable that was not set
        raise InputError(f"--config.{key} is empty; give a value, or none")
    section, _, name = key.rpartition(".")
    parent = config[section] if section else config
    kind = _OPTIONAL.get(key) or parent.get_type(name)
    clears = text.lower() == "none" and key != "model.interaction"  # one of whose values it is
    try:
        value = None if clears else _READERS.get(kind, kind)(text)
    except (KeyError, ValueError):
        raise InputError(f"--config.{key} must be of type {kind.__name__}, not {text!r}") from None
    parent[name] = value


def load_config(spec: str, overrides: Mapping[str, str] | None = None) -> ConfigDict:
    """`spec` is a built-in name or a Python file, then optionally ":variant+variant"."""
    name, _, variants = spec.partition(":")
    config = _base_config(name, variants)
    for key, text in (overrides or {}).items():
        _override(config, key, text)
    _check_whole(config, name)
    for key, value in flatten(config.to_dict()).items():
        is_valid, wanted = _RULES.get(key, (lambda _: True, "set"))
        if not (key in _OPTIONAL if value is None else is_valid(value)):
            raise InputError(f"--config.{key} is {value}; it must be {wanted}")
    if config.train.microbatches > config.train.batch_size:
        raise InputError(
            f"--config.train.microbatches is {config.train.microbatches}; "
            f"it must be at most the batch size, {config.train.batch_size}"
        )
    if config.task == "seq2seq":
        _check_plain(flatten(config.to_dict()))
    if "heads" in config.model and config.model.width % config.model.heads:
        raise InputError(
            f"--config.model.width is {config.model.width}; "
            f"it must be a multiple of model.heads, {config.model.heads}"
        )
    return config


def first_stage(config: ConfigDict) -> ConfigDict | None:
    """The built-in config that `train.start_from` names, for this run's model and rows."""
    if config.train.start_from.partition(":")[0] not in BUILT_IN:
        return None
    keys = flatten(config.to_dict())
    shared = {key for key in keys if key.startswith("model.")} - {"model.dropout"}
    shared |= {"task", "seed", "data.level", "data.fraction", "eval.split", *INCIDENTAL_KEYS}
    return load_config(config.train.start_from, {key: str(keys[key]) for key in sorted(shared)})
