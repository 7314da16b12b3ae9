"""From `--config=NAME:VARIANTS` and `--config.KEY=VALUE` to a checked configuration."""

import difflib
import logging
import re
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.models.registry import family_of
from qdmr_jax.options import Option
from qdmr_jax.training import editions
from qdmr_jax.training.recipes import BUILT_IN, EDITION, build_config, options_of

logger = logging.getLogger(__name__)

# These say how a run is carried out, not what it learns.
INCIDENTAL_KEYS = {
    "data.dir",
    "train.microbatches",
    "train.shard_weights",
    "train.log_every",
    "train.checkpoint_every",
    "eval.loss_examples",
}
_READERS: dict[type, Callable[[str], Any]] = {
    bool: lambda text: {"true": True, "false": False}[text.lower()],
    **dict.fromkeys((tuple, list), lambda text: tuple(re.findall(r"\w+", text.lower()))),
}


def flatten(config: Mapping[str, Any]) -> dict[str, Any]:
    """With lists for tuples, as a stored config has them."""
    flat = traverse_util.flatten_dict(config, sep=".")
    return {key: list(value) if isinstance(value, tuple) else value for key, value in flat.items()}


def _file_config(name: str, variants: str, edition: int) -> ConfigDict:
    path = BUILT_IN.get(name, Path(name))
    if not path.is_file():
        raise InputError(
            f"there is no config {name!r}; name a file or one of {', '.join(BUILT_IN)}"
        )
    is_changed = path.stem in editions.CHANGED
    if edition == 1 and is_changed and path.read_bytes() == BUILT_IN[path.stem].read_bytes():
        return editions.first_edition(path.stem, variants)
    try:
        get_config = runpy.run_path(str(path)).get("get_config")
        config = get_config and (get_config(variants) if variants else get_config())
    except InputError:
        raise
    except Exception as error:  # the file is the user's, and so is whatever goes wrong in it
        raise InputError(f"{name} failed with {type(error).__name__}: {error}; mend it") from error
    if not isinstance(config, ConfigDict):
        raise InputError(f"{name} must define get_config, to return a config; see configs/break.py")
    if not isinstance(config.get("task"), str):
        raise InputError(f"{name} names no known task; start from a file in configs/")
    return config


def config_keys(spec: str) -> set[str]:
    """The keys that a flag can set."""
    name, _, variants = spec.partition(":")
    values = flatten(_file_config(name, variants, EDITION).to_dict())
    return {*values, *options_of(values["task"])}


def _read_flag(key: str, text: str, values: Mapping[str, Any], option: Option | None) -> Any:
    if option is None and key not in values:
        known = {*values, *options_of(values["task"])}
        nearest = difflib.get_close_matches(key, sorted(known), n=1, cutoff=0)[0]
        raise InputError(f"the config has no key {key}; did you mean --config.{nearest}?")
    if not text.strip():  # most often a shell variable that was not set
        raise InputError(f"--config.{key} is empty; give a value, or none")
    option = option or Option(
        values[key], or_none=str if values[key] is None else type(values[key])
    )
    kind = option.or_none or type(option.default)
    if text.lower() == "none" and (option.or_none or kind is not str):
        return None
    try:
        return _READERS.get(kind, kind)(text)
    except (KeyError, ValueError):
        raise InputError(f"--config.{key} must be of type {kind.__name__}, not {text!r}") from None


def _check(key: str, value: Any, option: Option) -> None:
    kind = option.or_none or type(option.default)
    kinds = {float: (int, float), tuple: (tuple, list)}.get(kind, kind)
    if value is not None and not isinstance(value, kinds):
        raise InputError(f"--config.{key} must be of type {kind.__name__}, not {value!r}")
    if not (option.or_none if value is None else option.rule.accepts(value)):
        raise InputError(f"--config.{key} is {value}; it must be {option.rule.wanted}")


def load_config(
    spec: str, overrides: Mapping[str, str] | None = None, edition: int = EDITION
) -> ConfigDict:
    """`spec` is a built-in name or a Python file, then optionally ":variant+variant"."""
    name, _, variants = spec.partition(":")
    overrides = overrides or {}
    edition = 1 if overrides.get("edition") == "1" else edition
    values = traverse_util.flatten_dict(_file_config(name, variants, edition).to_dict(), sep=".")
    options = options_of(overrides.get("task", "").strip() or values["task"])
    if edition == 1:
        first = {key: value for key, value in editions.FIRST_VALUES.items() if key in options}
        values = first | values | {"edition": 1}
    for key, text in overrides.items():
        values[key] = _read_flag(key, text, values, options.get(key))
    for key, value in values.items():
        if key in options:
            _check(key, value, options[key])
        else:
            logger.warning("Neither the model nor the training loop declares the key %s", key)
    config = build_config(values)
    if config.train.microbatches > config.train.batch_size:
        raise InputError(
            f"--config.train.microbatches is {config.train.microbatches}; "
            f"it must be at most the batch size, {config.train.batch_size}"
        )
    family_of(config.task).check_config(config)
    return config


def first_stage(config: ConfigDict) -> ConfigDict | None:
    """The built-in config that `train.start_from` names, for this run's model and rows."""
    if config.train.start_from.partition(":")[0] not in BUILT_IN:
        return None
    keys = flatten(config.to_dict())
    shared = {key for key in keys if key.startswith("model.")} - {"model.dropout"}
    shared |= {"task", "edition", "seed", "data.level", "data.fraction", *INCIDENTAL_KEYS}
    shared |= {"eval.split", "eval.holdout_rows"}
    flags = {key: str(keys[key]) for key in sorted(shared & keys.keys())}
    return load_config(config.train.start_from, flags)
