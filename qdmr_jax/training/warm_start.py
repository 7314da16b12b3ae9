"""Starting a run from another model's weights."""

import logging
from pathlib import Path

import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import Params
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.loading import load_model

logger = logging.getLogger(__name__)


def earlier_params(folder: Path, model: ModelFamily, fresh: Params) -> Params:
    """The weights in `folder`, in place of `fresh`, which are those that `model` will train."""
    earlier = load_model(folder)
    if earlier.KIND != model.KIND:
        raise InputError(f"cannot start from {folder}; set --config.task={earlier.KIND}, as it has")
    ours = model.structure()
    for key, theirs in earlier.structure().items():
        if theirs != ours[key]:
            raise InputError(f"cannot start from {folder}; set --config.{key}={theirs}, as it has")
    if earlier.vocabulary_items() != model.vocabulary_items():
        raise InputError(f"cannot start from {folder}, whose tokenizer was made from other rows")
    logger.info("Starting from the weights in %s", folder)
    return {path: np.asarray(earlier.params[path], np.float32) for path in fresh}
