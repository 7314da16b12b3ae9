"""The pointer network that splits a question of ComplexWebQuestions, with its authors' settings.

qdmr-jax train --config=cwq_pointer_network[:small] --config.data.dir=CWQ_DIR
"""

from ml_collections import ConfigDict

from qdmr_jax.tasks.cwq.task import TINY_DATA
from qdmr_jax.training.recipes import build_config, built_in

_SEQ2SEQ = built_in("cwq_seq2seq")

RECIPE = {
    "task": "pointer_network",
    "model.word_width": 50,
    "model.pos_width": 50,
    "model.width": 512,
    "model.dropout": 0.25,
    "train.batch_size": 10,
    "train.epochs": 100,  # at most: it stops early
    "train.optimizer": "adagrad",
    "train.learning_rate": 0.007,
    "train.warmup_fraction": 0.0,
    "train.rate_floor": 1.0,  # a constant rate
    "train.clip_norm": 5.0,
    "train.log_every": 50,
    "train.checkpoint_every": 500,
    "eval.every": 1000,  # with the patience, it stops after 50,000 examples without a gain
    "eval.patience": 5,
}
VARIANTS = {
    "small": _SEQ2SEQ["SMALL"],
    # It cannot reword, so it needs rows whose sub-questions are in the question's own words.
    "tiny": _SEQ2SEQ["TINY"] | {"model.pos_width": 4, "data.dir": str(TINY_DATA / "verbatim")},
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
