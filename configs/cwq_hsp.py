"""Hierarchical semantic parsing on ComplexWebQuestions, with the paper's sizes.

    python launch/train.py --config=configs/cwq_hsp.py[:variant+variant] --config.data.dir=CWQ_DIR

Variants: switch, no_sr, no_dr, sp_unit, transformer; decomposer, no_pos, no_glove, no_copy; and
small, for a few thousand rows on a CPU. docs/hsp.md has the keys, the run times and the scores.
"""

from ml_collections import ConfigDict

from qdmr_jax.training.hsp_configs import cwq_hsp_config


def get_config(variants: str | None = None) -> ConfigDict:
    return cwq_hsp_config(variants)
