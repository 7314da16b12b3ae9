"""Coarse2Fine on ComplexWebQuestions, with its authors' settings for ATIS.

qdmr-jax train --config=cwq_coarse2fine[:small] --config.data.dir=CWQ_DIR
"""

from ml_collections import ConfigDict

from qdmr_jax.training.recipes import build_config, built_in

_SEQ2SEQ = built_in("cwq_seq2seq")

RECIPE = {
    **_SEQ2SEQ["RECIPE"],
    "task": "coarse2fine",
    "model.word_width": 200,
    "model.token_width": 150,
    "model.width": 250,
    "model.copy": True,  # the authors copy for Python, though not for ATIS
    "model.dropout": 0.5,
    "train.batch_size": 64,
    "train.epochs": 100,
    "train.learning_rate": 0.005,
    "train.rate_floor": 0.985**100,
    "train.label_smoothing": 0.1,
}
VARIANTS = {
    "small": _SEQ2SEQ["SMALL"] | {"model.token_width": 100},
    "tiny": _SEQ2SEQ["TINY"] | {"model.token_width": 16},
}


def get_config(variants: str | None = None) -> ConfigDict:
    return build_config(RECIPE, VARIANTS, variants)
