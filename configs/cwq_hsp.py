"""Hierarchical semantic parsing on ComplexWebQuestions, with the paper's sizes.

    python launch/train.py --config=configs/cwq_hsp.py[:variant+variant] --config.data.dir=CWQ_DIR

docs/hsp.md explains each key, and has the run times and the scores.
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.tasks.cwq.task import TINY_DATA
from qdmr_jax.training.recipes import build_config, chosen_variants

RECIPE = {
    "task": "hsp",
    "model.stages": ("dr", "sr", "lf"),  # sub-questions; type and predicates; the query
    "model.width": 300,
    "model.layers": 6,
    "model.heads": 6,
    "model.ffn_width": 1200,
    "model.word_width": 300,
    "model.pos_width": 30,
    "model.glove": True,
    "model.copy": True,
    "model.dropout": 0.2,
    "train.batch_size": 128,
    "train.max_steps": 20_000,
    "train.learning_rate": 2.5e-3,
    "train.schedule": "inverse_sqrt",
    "train.warmup_fraction": 0.4,
    "train.adam_beta2": 0.98,
    "train.adam_epsilon": 1e-9,
    "train.label_smoothing": 0.1,
    "train.loss_weights.dr": 0.3,
    "train.loss_weights.sr": 0.1,
    "train.checkpoint_every": 500,
    "eval.every": 1000,
    "eval.patience": None,
}
_TWO_STAGE_WEIGHT = 0.1
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"

_NO_POS, _NO_GLOVE, _NO_COPY = {"model.pos_width": 0}, {"model.glove": False}, {"model.copy": False}
# For a few thousand rows on a CPU.
_SMALL = {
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
}
# What `small` becomes beside `pretrained`, whose one stage leaves time for more.
_SMALL_PRETRAINED = {
    "model.layers": 2,
    "train.epochs": 36,
    "train.learning_rate": 3e-3,
    "eval.every": 1000,
}

VARIANTS: dict[str, dict[str, Any]] = {
    "switch": {"model.stages": ("sr", "dr", "lf")},
    "sp_unit": {"model.stages": ("lf",)},
    "transformer": {"model.stages": ("lf",), **_NO_POS, **_NO_GLOVE, **_NO_COPY},
    "decomposer": {"model.stages": ("sr", "dr")},
    "no_dr": {},  # see get_config
    "no_sr": {},
    "no_pos": _NO_POS,
    "no_glove": _NO_GLOVE,
    "no_copy": _NO_COPY,
    "small": _SMALL,
    # The paper has neither of these two.
    "noised": {"train.stage_noise": 0.5},
    "pretrained": {"task": "hsp_pretrained", "model.backbone": _MINILM, "model.stages": ("lf",)},
    # Learns a few bundled, model-labelled rows, with no network.
    "tiny": {
        **_SMALL,
        "data.dir": str(TINY_DATA),
        "model.width": 32,
        "model.ffn_width": 32,
        "model.word_width": 4,
        "model.dropout": 0.05,
        "model.precision": "float32",
        "train.batch_size": 8,
        "train.learning_rate": 0.01,
        "train.max_steps": 200,
        "train.checkpoint_every": 160,
        "report.search": "greedy",  # validation has compiled it already
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    config, chosen = build_config(RECIPE, VARIANTS, variants), chosen_variants(variants)
    # These changes come last, so that the order of the variants does not matter.
    if "pretrained" in chosen:
        with config.model.unlocked():
            del config.model["glove"]
        if "tiny" in chosen:
            config.model.backbone = None
        elif "small" in chosen:
            config.update_from_flattened_dict(_SMALL_PRETRAINED)
    config.model.stages = tuple(name for name in config.model.stages if f"no_{name}" not in chosen)
    if len(config.model.stages) == 2:
        config.train.loss_weights.update(dr=_TWO_STAGE_WEIGHT, sr=_TWO_STAGE_WEIGHT)
    return config
