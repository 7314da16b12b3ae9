"""Latent-RAT on BREAK, with the recipe of Hasson and Berant (2021).

    python launch/train.py --config=configs/break_latent_rat.py[:variant+variant]

They report 35.6 NormEM and 46.9 LF-EM on dev. `lora+holdout` gave us 32.2 and 40.6. They alternate
between a batch of sequences and a batch of graphs; here one update takes the sum of both losses.
"""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_COPYNET = built_in("break_copynet")

RECIPE = {
    **_COPYNET["RECIPE"],
    "task": "latent_rat",
    "model.layers": 4,  # which share their weights
    "model.heads": 8,
    "model.dropout": 0.1,  # in BERT, the relations and the layers
    "train.graph_weight": 100.0,
    "train.graph_share": 1.0,  # a step has as many graphs as sequences
    "train.short_markers": False,
    "train.gentle_layers": False,  # if set, they learn at BERT's rate and start at its size
    "train.batch_size": 16,
    "train.epochs": 80,
    "eval.patience": None,
}

VARIANTS: dict[str, dict[str, Any]] = {
    **_COPYNET["VARIANTS"],
    # For a CPU. As published, BERT reads four times as many pieces for a graph as for a sequence.
    "lora": {
        **_COPYNET["VARIANTS"]["lora"],
        "train.batch_size": 32,
        "train.graph_share": 0.125,
        "train.short_markers": True,
        "train.gentle_layers": True,
        "train.backbone_learning_rate": 2e-4,  # BERT is frozen, so only those layers have it
    },
    "tiny": {
        **_COPYNET["VARIANTS"]["tiny"],
        "model.layers": 2,
        "model.heads": 4,
        "model.dropout": 0.0,
        "train.graph_share": 0.125,
        "train.short_markers": True,
    },
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
