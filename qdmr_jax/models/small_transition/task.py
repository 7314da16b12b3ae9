"""BREAK at both levels, for one set of weights."""

from typing import Any

from ml_collections import ConfigDict

from qdmr_jax.options import Option, between
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.task import QdmrTask


class BothLevelsTask(QdmrTask):
    """It validates and reports at `data.level`."""

    OPTIONS = dict(QdmrTask.OPTIONS) | {
        "data.other_level": Option(0.0, between(0, 100)),
        "data.other_made": Option(1.0, between(0, 100)),
        "data.other_extra": Option(None, or_none=str),
    }

    def _mix(
        self, train: list[Example], validation: list[Example], data: Any, config: ConfigDict
    ) -> Any:
        from qdmr_jax.tasks.qdmr.both_levels import with_other_level  # which loads TFDS

        mixture = super()._mix(train, validation, data, config)
        if not config.data.other_level:
            return mixture
        return with_other_level(mixture, validation, config)
