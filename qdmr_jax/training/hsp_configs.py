"""HSP's built-in configuration and its variants."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from qdmr_jax.tasks.cwq.representations import DR, LF, SR
from qdmr_jax.training.configs import loop_config, with_variants

_NO_POS, _NO_GLOVE, _NO_COPY = {"model.pos_width": 0}, {"model.glove": False}, {"model.copy": False}
_REMOVES_STAGE = {"no_dr": DR, "no_sr": SR}
_TWO_STAGE_WEIGHT = 0.1

VARIANTS: dict[str, Mapping[str, Any]] = {
    "switch": {"model.stages": (SR, DR, LF)},
    "sp_unit": {"model.stages": (LF,)},
    "transformer": {"model.stages": (LF,), **_NO_POS, **_NO_GLOVE, **_NO_COPY},
    "decomposer": {"model.stages": (SR, DR)},
    **{name: {} for name in _REMOVES_STAGE},
    "no_pos": _NO_POS,
    "no_glove": _NO_GLOVE,
    "no_copy": _NO_COPY,
    "small": {
        "model.width": 128,
        "model.layers": 1,
        "model.heads": 4,
        "model.ffn_width": 256,
        "model.word_width": 100,
        "train.batch_size": 32,
        "train.epochs": 30,
        "train.max_steps": None,
        "train.learning_rate": 4e-3,
        "train.schedule": "linear",
        "train.warmup_fraction": 0.1,
        "train.log_every": 50,
        "eval.every": 500,
    },
}


def _paper_recipe() -> ConfigDict:
    """docs/hsp.md explains each key."""
    config = loop_config("hsp")
    config.data.glove = placeholder(str)
    config.model.update(
        stages=(DR, SR, LF),
        width=300,
        layers=6,
        heads=6,
        ffn_width=1200,
        word_width=300,
        pos_width=30,
        glove=True,
        copy=True,
        min_word_count=5,
        dropout=0.2,
    )
    config.train.update(
        batch_size=128,
        max_steps=20_000,
        learning_rate=2.5e-3,
        schedule="inverse_sqrt",
        warmup_fraction=0.4,
        adam_beta2=0.98,
        adam_epsilon=1e-9,
        label_smoothing=0.1,
        loss_weights=ConfigDict({DR: 0.3, SR: 0.1}),
        checkpoint_every=500,
    )
    config.eval.update(every=1000, patience=None)
    return config.lock()


def cwq_hsp_config(variants: str | None = None) -> ConfigDict:
    config = with_variants(_paper_recipe(), variants, VARIANTS)
    # Stages are removed last, so that the order of the variants does not matter.
    removed = {_REMOVES_STAGE.get(name) for name in (variants or "").split("+")}
    config.model.stages = tuple(stage for stage in config.model.stages if stage not in removed)
    if len(config.model.stages) == 2:
        config.train.loss_weights.update(dict.fromkeys((DR, SR), _TWO_STAGE_WEIGHT))
    return config
