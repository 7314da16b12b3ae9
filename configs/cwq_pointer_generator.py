"""The pointer-generator on ComplexWebQuestions, with its authors' settings for summaries.

qdmr-jax train --config=cwq_pointer_generator[:decomposer+small] --config.data.dir=CWQ_DIR
"""

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_SEQ2SEQ = built_in("cwq_seq2seq")

RECIPE = {
    "task": "pointer_generator",
    "model.writes": "lf",
    "model.word_width": 128,
    "model.width": 256,
    "model.dropout": 0.0,
    "train.batch_size": 16,
    "train.epochs": 100,  # at most: it stops early
    "train.optimizer": "adagrad",
    "train.learning_rate": 0.15,
    "train.warmup_fraction": 0.0,
    "train.rate_floor": 1.0,  # a constant rate
    "train.clip_norm": 2.0,
    "train.log_every": 50,
    "train.checkpoint_every": 500,
}
VARIANTS = {
    "decomposer": {"model.writes": "dr"},
    "small": _SEQ2SEQ["SMALL"],
    "tiny": _SEQ2SEQ["TINY"],
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
