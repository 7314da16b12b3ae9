"""Starting a run from another model's weights."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.models.transition.params import Params

logger = logging.getLogger(__name__)


def _structure(model: TransitionModel) -> dict[str, Any]:
    """What gives the weights their meaning, by the config key that sets it."""
    config, backbone = model.config, model.backbone
    return {
        "task": model.KIND,
        "model.backbone": backbone and backbone.name,
        "model.revision": backbone and backbone.revision,
        "model.lora_rank": config.lora_rank,
        "model.interaction": config.interaction,
        "model.pointer": config.pointer,
    }


def earlier_params(folder: Path, model: TransitionModel, fresh: Params) -> Params:
    """The weights in `folder`, in place of `fresh`, which are those that `model` will train."""
    earlier = load_model(folder)
    if not isinstance(earlier, TransitionModel):
        raise InputError(f"cannot start from {folder}, which is not a QDMR parser")
    ours = _structure(model)
    for key, theirs in _structure(earlier).items():
        if theirs != ours[key]:
            raise InputError(f"cannot start from {folder}; set --config.{key}={theirs}, as it has")
    if earlier.tokenizer.get_vocab() != model.tokenizer.get_vocab():
        raise InputError(f"cannot start from {folder}, whose tokenizer was made from other rows")
    logger.info("Starting from the weights in %s", folder)
    return {path: np.asarray(earlier.params[path], np.float32) for path in fresh}
