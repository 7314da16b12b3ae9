"""The names that copies of the first release's config files import."""

import functools

from qdmr_jax.training.editions import CHANGED, first_edition

break_config, break_high_level_config, tiny_config = (
    functools.partial(first_edition, name) for name in CHANGED
)
