"""Values that the built-in configs once had, so that a workdir resumes under its old command.

A run keeps the `edition` that it began with. To change a released value, raise EDITION and record
the old value here.
"""

from collections.abc import Mapping

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import Values, build_config, built_in

# What edition 1 did, by keys that it did not have.
FIRST_VALUES: Values = {"edition": 1, "eval.holdout_rows": 1000}

_LORA = {"model.lora_rank": 32, "train.learning_rate": 7e-4}
_FIRST_STAGE = {**_LORA, "eval.split": "holdout", "train.max_steps": 900, "eval.every": 900}


def _first_variants(name: str, current: Mapping[str, Values]) -> dict[str, Values]:
    shipped = {**_FIRST_STAGE, "model.dropout": 0.0}
    if name == "break_high_level":
        shipped |= {"train.max_steps": 500, "eval.every": 500}
    else:
        shipped |= {"train.max_steps": 1260, "eval.every": 1260}
        shipped |= {**current["rebalanced"], "train.start_from": "break:first_stage"}
    return {**current, "lora": _LORA, "first_stage": _FIRST_STAGE, "shipped": shipped}


CHANGED = ("break", "break_high_level", "tiny")


def first_edition(name: str, variants: str | None = None) -> ConfigDict:
    """For a config in CHANGED."""
    file = built_in(name)
    known = _first_variants(name, file["VARIANTS"])
    rate = {} if name == "tiny" else {"train.backbone_learning_rate": 2e-5}
    return build_config({**file["RECIPE"], **rate, **FIRST_VALUES}, known, variants)
