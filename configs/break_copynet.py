"""CopyNet+BERT on BREAK, with the recipe of Hasson and Berant (2021).

    python launch/train.py --config=configs/break_copynet.py[:variant+variant]

They report 37.3 NormEM and 47.4 LF-EM on dev. `lora+holdout` gave us 32.5 and 40.9.
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.tasks.qdmr.task import TINY_DATA
from qdmr_jax.training.recipes import build_config

RECIPE = {
    "task": "copynet",
    "data.level": "low",
    "model.backbone": "google-bert/bert-base-uncased",
    "model.lora_rank": 0,  # all weights are trained
    "model.embedding_width": 30,
    "model.min_count": 1,  # the vocabulary has every word of the training graphs
    "model.dropout": 0.1,  # in BERT; the decoder has none
    "train.batch_size": 32,
    "train.epochs": 25,
    "train.backbone_learning_rate": 5e-5,
    "train.learning_rate": 1e-3,
    "train.weight_decay": 0.01,
    "train.warmup_fraction": 0.06,
    "train.rate_floor": 1 / 32,
    "train.clip_norm": 1.0,
    "eval.split": "dev",
    "eval.search": "paper",  # a beam of 5
    "eval.patience": 10,
}

VARIANTS: dict[str, dict[str, Any]] = {
    # For a CPU. Rare words are left to copying, which makes the output layer far smaller, and no
    # gradient goes below BERT's top seven layers.
    "lora": {
        "model.lora_rank": 32,
        "model.unadapted_layers": 5,
        "model.dropout": 0.0,
        "train.int8": True,
        "model.min_count": 5,
        "train.epochs": 3,
        "eval.search": "greedy",
    },
    "holdout": {"eval.split": "holdout"},
    # A small random model that learns 32 bundled examples by heart, with no network.
    "tiny": {
        "data.dir": str(TINY_DATA),
        "model.backbone": None,
        "model.precision": "float32",
        "train.batch_size": 8,
        "train.max_steps": 430,
        "train.checkpoint_every": 400,
        "train.learning_rate": 6e-3,
        "train.backbone_learning_rate": 3e-3,
        "eval.every": 430,
        "eval.patience": None,
        "eval.search": "greedy",
        "report.search": "greedy",  # validation has compiled it already
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
