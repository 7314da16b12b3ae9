"""What the files in configs/ are written with: values and variants, by dotted key."""

import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flax import traverse_util
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from qdmr_jax.errors import InputError
from qdmr_jax.layers.matmul import PRECISIONS
from qdmr_jax.models.registry import family_of
from qdmr_jax.options import (
    BELOW_ONE,
    NOT_NEGATIVE,
    POSITIVE,
    Option,
    Options,
    Rule,
    between,
    one_of,
)
from qdmr_jax.search.settings import SEARCHES

Values = Mapping[str, Any]

EDITION = 2  # of the built-in values; see editions.py
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parents[1].glob("configs/*.py"))}

_LOOP_OPTIONS = {
    "task": Option("transition"),
    "edition": Option(EDITION, between(1, EDITION)),
    "seed": Option(0, between(0, 2**32 - 1)),
    "data.dir": Option(None, or_none=str),
    "data.fraction": Option(1.0, Rule(lambda value: 0 < value <= 1, "above 0 and at most 1")),
    "model.dropout": Option(0.1, BELOW_ONE),
    "model.precision": Option("auto", one_of(*PRECISIONS)),
    "train.start_from": Option(None, or_none=str),
    "train.batch_size": Option(32, POSITIVE),
    "train.microbatches": Option(1, POSITIVE),
    "train.shard_weights": Option(False),
    "train.epochs": Option(20, POSITIVE),
    "train.max_steps": Option(None, POSITIVE, or_none=int),
    "train.learning_rate": Option(3e-4, NOT_NEGATIVE),
    "train.schedule": Option("linear", one_of("linear", "inverse_sqrt")),
    "train.warmup_fraction": Option(0.06, BELOW_ONE),
    "train.adam_beta2": Option(0.999, BELOW_ONE),
    "train.adam_epsilon": Option(1e-8, POSITIVE),
    "train.clip_norm": Option(1.0, POSITIVE),
    "train.log_every": Option(10, POSITIVE),
    "train.checkpoint_every": Option(200, POSITIVE),
    "eval.every": Option(None, POSITIVE, or_none=int),
    "eval.max_examples": Option(None, NOT_NEGATIVE, or_none=int),
    "eval.search": Option("greedy", one_of(*SEARCHES)),
    "eval.patience": Option(5, POSITIVE, or_none=int),
    "eval.loss_examples": Option(1024, NOT_NEGATIVE),
    "report.split": Option("dev", one_of("dev", "validation")),
    "report.search": Option("fast", one_of(*SEARCHES)),
    "report.max_examples": Option(None, NOT_NEGATIVE, or_none=int),  # None: eval.max_examples
}


def options_of(kind: str) -> Options:
    """Every key of a run of this model family."""
    family = family_of(kind)
    return {**_LOOP_OPTIONS, **family.TASK.OPTIONS, **family.OPTIONS}


def chosen_variants(variants: str | None) -> list[str]:
    return variants.split("+") if variants else []


def build_config(
    recipe: Values, known: Mapping[str, Values] | None = None, variants: str | None = None
) -> ConfigDict:
    """The recipe, then each of the `variants` ("a+b") in turn. Other keys get their defaults."""
    values, known = dict(recipe), known or {}
    for name in chosen_variants(variants):
        if name not in known:
            raise InputError(f"unknown variant {name!r}; use {', '.join(known)}, joined by +")
        values |= known[name]
    options = options_of(values["task"])
    values = {key: option.default for key, option in options.items()} | values
    for key, option in options.items():
        if values[key] is None and option.or_none:
            values[key] = placeholder(option.or_none)
        elif type(option.default) is float and type(values[key]) is int:
            values[key] = float(values[key])  # or a flag could not make it 0.5
    return ConfigDict(traverse_util.unflatten_dict(values, sep=".")).lock()


def built_in(name: str) -> dict[str, Any]:
    """The names that a built-in config file defines. `break`, a keyword, cannot be imported."""
    return runpy.run_path(str(BUILT_IN[name]))
