"""A model family and its task, joined into what the training loop runs."""

import dataclasses
import functools
import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import Array
from ml_collections import ConfigDict
from tqdm import tqdm

from qdmr_jax import __version__
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.errors import InputError
from qdmr_jax.layers import backend
from qdmr_jax.layers.params import Params, frozen_in_int8, narrowed, trains_in_int8
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.registry import family_of
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.base import Task
from qdmr_jax.training.processes import is_lead, share_out
from qdmr_jax.training.provenance import code_version
from qdmr_jax.training.validation_loss import ValidationLoss
from qdmr_jax.training.warm_start import earlier_params

logger = logging.getLogger(__name__)

_PATH_KEYS = (
    ("data", "glove"),
    ("data", "extra"),
    ("data", "other_extra"),
    ("train", "start_from"),
)


def _provenance(config: ConfigDict, task: Task) -> dict[str, Any]:
    """Paths mean nothing on another machine; the fingerprint does."""
    recipe = config.to_dict()
    del recipe["data"]["dir"]
    for section, key in _PATH_KEYS:
        if path := recipe[section].get(key):
            recipe[section][key] = Path(path).name
    return {
        "qdmr_jax": __version__,
        "code": code_version(),
        "data_fingerprint": task.fingerprint,
        "training_rows": task.real_rows,
        "config": recipe,
    }


class Experiment:
    selection_metric: str | None

    def __init__(
        self, config: ConfigDict, row_multiple: int = 1, start: Path | None = None
    ) -> None:
        """`start` is the model whose weights the run begins with."""
        self._config, self._start = config, start
        family = family_of(config.task)
        self.task = task = family.TASK(config, family.written(config))
        self.data_fingerprint, self.selection_metric = task.fingerprint, task.selection_metric
        self.model = dataclasses.replace(self._first_model(family), provenance=self._provenance())
        self.is_pretrained, self.describe = self.model.is_pretrained, self.model.describe
        self._plan(*self._encode(), row_multiple)
        self._validation_loss = ValidationLoss(self.model, task.validation, config, row_multiple)

    def _first_model(self, family: type[ModelFamily]) -> ModelFamily:
        return family.untrained(self._config, self.task.training)

    def _provenance(self) -> dict[str, Any]:
        return _provenance(self._config, self.task)

    def _plan(self, encoded: list[Any], repeats: list[float], row_multiple: int) -> None:
        config = self._config
        if (count := int(math.fsum(repeats))) < config.train.batch_size:
            raise InputError(
                f"there are only {count} training examples; lower --config.train.batch_size"
            )
        pads = backend.prefers_padding()
        plan = Plan(config.train.batch_size, config.seed, row_multiple, repeats, pads)
        self._batches = self.model.batches(encoded, plan)
        self.steps_per_epoch = self._batches.steps_per_epoch

    def _encode(self) -> tuple[list[Any], list[float]]:
        kept, encoded, repeats, skipped = [], [], [], []
        for example, times in self.task.epoch:
            try:
                encoded.append(self.model.encode(example))
            except InputError as error:
                skipped.append(f"{example.question_id!r}: {error}")
                continue
            kept.append(example)
            repeats.append(times)
        if skipped:
            logger.warning("Skipped %d training rows, such as %s", len(skipped), skipped[0])
        logger.info("Training on %d examples", len(encoded))
        for note in self.model.training_notes(kept):
            logger.warning("%s", note)
        return encoded, repeats

    def initial_params(self) -> tuple[Params, Params]:
        """The parameters to train, and those to leave as they are."""
        trained = self.model.initial_params(self._config)
        frozen = {path: trained.pop(path) for path in list(trained) if self.model.is_frozen(path)}
        if self._start:
            trained = earlier_params(self._start, self.model, trained)
        return trained, self._narrowed(frozen)

    def _narrowed(self, frozen: Params) -> Params:
        if trains_in_int8(self._config.train):
            return frozen_in_int8(frozen)
        return narrowed(frozen, self.model.config.dtype)

    def batches(self, start: int, stop: int) -> Iterable[Any]:
        """This process's rows of the batches of these steps, as trees of arrays."""
        return self._batches.between(start, stop, jax.process_index(), jax.process_count())

    def summed_loss(self, params: Params, batch: Any) -> Array:
        return self.model.summed_loss(params, batch, self._config.train)

    def validate(self, trained: Params) -> dict[str, Any]:
        """Scores and breakdowns by name, alike in every process; none if there are no rows."""
        if not self.task.validation:
            return {}
        scores = self._scores(dataclasses.replace(self.model, params=trained))
        return scores | self._validation_loss(trained)

    def _scores(self, model: ModelFamily) -> dict[str, Any]:
        judged = share_out(functools.partial(self._judge, model), self.task.validation)
        return self.task.summarise(np.array(judged))

    def _judge(self, model: ModelFamily, examples: Sequence[Any]) -> list[Sequence[float]]:
        decoder = model.decoder(self.model.config.dtype)
        questions, settings = (
            [row.question for row in examples],
            search_settings(self._config.eval.search),
        )
        is_hidden = None if is_lead() else True  # None shows the bar on a terminal only
        with tqdm(total=len(examples), desc="validating", leave=False, disable=is_hidden) as bar:
            results = decoder.parse_all(questions, settings, bar.update)
        return list(map(self.task.judge, results, examples))
