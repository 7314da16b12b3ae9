"""Starting a run from another model's weights."""

import logging
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import Params
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.storage.model_folder import DESCRIPTION

logger = logging.getLogger(__name__)

_SHIPPED = {
    "low": ("low", "base"),
    "high": ("high", "base"),
    "small_low": ("low", "small"),
    "small_high": ("high", "small"),
}


def named_model(name: str) -> Path:
    """A model folder or a workdir; or a shipped model, if no model here has its name."""
    path = Path(name).expanduser()
    if name in _SHIPPED and not (path / DESCRIPTION).exists():
        return shipped_model(*_SHIPPED[name])
    return path


def fitting_model(folder: Path, config: ConfigDict) -> ModelFamily:
    """The model in `folder`, which must be the one that the config describes."""
    earlier, name = load_model(folder), config.train.start_from
    if config.task != earlier.KIND:
        raise InputError(f"cannot start from {name}; set --config.task={earlier.KIND}, as it has")
    flags = [
        f"--config.{key}={theirs}"
        for key, theirs in earlier.structure().items()
        if theirs != config[key] and (key, config[key]) != ("model.revision", None)
    ]
    if flags:
        raise InputError(f"cannot start from {name}; set {' '.join(flags)}, as it has")
    level = earlier.provenance.get("config", {}).get("data", {}).get("level", config.data.level)
    level = earlier.provenance.get("level", level)  # where one run made both
    if level != config.data.level:
        logger.warning("%s writes %s-level steps, but data.level is not %s", name, level, level)
    logger.info("Starting from the model %s", name)
    return earlier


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
