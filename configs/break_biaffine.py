"""BiaffineGP on BREAK, with the recipe of Hasson and Berant (2021).

    python launch/train.py --config=configs/break_biaffine.py[:variant+variant]

They report 45.3 LF-EM on dev. `lora+holdout` gave us 35.0. It writes a logical form and no text,
so it has no other score. The `greedy` search keeps every edge that is likelier than not. Any other
search also makes the graph obey the rules, by an integer program.
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.tasks.qdmr.task import TINY_DATA
from qdmr_jax.training.recipes import build_config

RECIPE = {
    "task": "biaffine",
    "data.level": "low",
    "model.backbone": "google-bert/bert-base-uncased",
    "model.lora_rank": 0,  # all weights are trained
    "model.pos_width": 100,  # of the embedding of a token's part of speech
    "model.head_width": 300,
    "model.head_layers": 3,
    "model.short_markers": False,  # if set, [RSC], [DUP] and [DUM] are one word piece each
    "model.scaled_scores": False,  # if set, they are divided by the root of the width
    "model.edge_bonus": 0.0,  # added to each edge's log-odds when it parses
    "model.dropout": 0.1,  # in BERT; 0 also turns off the next two
    "model.input_dropout": 0.6,
    "model.shared_dropout": 0.3,  # with one mask for all of a question's tokens
    "train.batch_size": 32,
    "train.epochs": 200,
    "train.backbone_learning_rate": 5e-5,
    "train.learning_rate": 1e-3,
    "train.weight_decay": 0.01,
    "train.warmup_fraction": 0.06,
    "train.rate_floor": 1 / 32,
    "train.clip_norm": 5.0,
    "eval.split": "dev",
    "eval.search": "greedy",
    "eval.patience": None,
    "report.search": "paper",
}

VARIANTS: dict[str, dict[str, Any]] = {
    # For a CPU. It has no dropout, since the published rates are meant for 200 epochs.
    "lora": {
        "model.lora_rank": 32,
        "model.unadapted_layers": 5,
        "model.dropout": 0.0,
        "train.int8": True,
        "model.short_markers": True,
        "model.scaled_scores": True,
        "model.edge_bonus": 1.0,  # the best from 0 to 3, on 700 held-out rows
        "train.epochs": 3,
    },
    "holdout": {"eval.split": "holdout"},
    # A small random model that learns 32 bundled examples by heart, with no network.
    "tiny": {
        "data.dir": str(TINY_DATA),
        "model.backbone": None,
        "model.precision": "float32",
        "model.pos_width": 16,
        "model.head_width": 32,
        "model.head_layers": 1,
        "model.dropout": 0.0,
        "train.batch_size": 8,
        "train.max_steps": 300,
        "train.learning_rate": 1e-2,
        "train.backbone_learning_rate": 5e-3,
        "eval.every": 300,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
