"""Seq2Seq on ComplexWebQuestions, with its authors' settings for ATIS.

    qdmr-jax train --config=cwq_seq2seq[:small] --config.data.dir=CWQ_DIR

The other baselines of HSP build their `small` and `tiny` from the ones here.
"""

from ml_collections import ConfigDict

from qdmr_jax.tasks.cwq.task import TINY_DATA
from qdmr_jax.training.recipes import build_config, built_in

RECIPE = {
    "task": "lstm_seq2seq",
    "model.word_width": 200,
    "model.width": 200,
    "model.dropout": 0.4,
    "train.batch_size": 20,
    "train.epochs": 80,
    "train.optimizer": "rmsprop",
    "train.adam_beta2": 0.95,
    "train.learning_rate": 0.01,
    "train.warmup_fraction": 0.0,
    "train.rate_floor": 0.98**75,  # where the original's exponential decay ends
    "train.clip_norm": 5.0,
    "train.log_every": 50,
    "train.checkpoint_every": 500,
    "eval.patience": None,
}

_HSP_SMALL = built_in("cwq_hsp")["VARIANTS"]["small"]
_BUDGET = ("model.width", "model.word_width", "train.batch_size", "train.epochs", "eval.every")
# The budget of cwq_hsp:small. Adam needs fewer steps than the published optimisers do.
SMALL = {
    **{key: _HSP_SMALL[key] for key in _BUDGET},
    "model.dropout": 0.2,  # as HSP has; on held-out rows, the published 0.4 learnt too slowly
    "train.optimizer": "adam",
    "train.adam_beta2": 0.98,
    "train.learning_rate": 0.01,
    "train.warmup_fraction": 0.1,
    "train.rate_floor": 0.0,
    "train.log_every": 50,
    "train.checkpoint_every": 500,
    "eval.patience": None,
}
# Learns a few bundled, model-labelled rows, with no network.
TINY = {
    **SMALL,
    "data.dir": str(TINY_DATA),
    "model.width": 16,
    "model.word_width": 16,
    "model.dropout": 0.05,
    "model.precision": "float32",
    "train.batch_size": 8,
    "train.learning_rate": 0.03,
    "train.max_steps": 200,
    "train.checkpoint_every": 160,
    "report.search": "greedy",  # validation has compiled it already
}
VARIANTS = {"small": SMALL | {"train.learning_rate": 0.02}, "tiny": TINY}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
