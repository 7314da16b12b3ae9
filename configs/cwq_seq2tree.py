"""Seq2Tree on ComplexWebQuestions, with its authors' settings for ATIS.

qdmr-jax train --config=cwq_seq2tree[:small] --config.data.dir=CWQ_DIR
"""

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_SEQ2SEQ = built_in("cwq_seq2seq")

RECIPE = {
    **_SEQ2SEQ["RECIPE"],
    "task": "seq2tree",
    "model.dropout": 0.3,
    "train.epochs": 130,
    "train.learning_rate": 0.007,
    "train.rate_floor": 0.98**125,
}
VARIANTS = _SEQ2SEQ["VARIANTS"]


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
