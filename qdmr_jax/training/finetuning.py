"""Teaching a trained model a user's own rows, while holding it to its other parses."""

import functools
import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.errors import InputError
from qdmr_jax.layers import backend
from qdmr_jax.layers.params import Params
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.storage.progress import Progress
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.processes import is_lead, share_out
from qdmr_jax.training.warm_start import fitting_model

logger = logging.getLogger(__name__)

LEAST_EPOCH = 80  # of the user's rows; fewer are repeated, since they need as many steps
MOST_DISTILLED = 20_000  # different questions; a longer run repeats them
_QUESTIONS_A_ROUND = 768
_SHOWN = {"exact_match": "EM", "logical_form_em": "LF-EM"}


def check_finetuning(config: ConfigDict) -> None:
    if not config.data.dir:
        raise InputError(
            "fine-tuning needs your questions and their decompositions; "
            "name their file or folder with --config.data.dir"
        )
    if not config.train.start_from:
        raise InputError(
            "fine-tuning needs a trained model; name one with --config.train.start_from"
        )


class FineTuning(Experiment):
    """The model is the starting one in all but its lexicon, weights and provenance."""

    _before: dict[str, Any] | None = None

    def _first_model(self, family: type[ModelFamily]) -> ModelFamily:
        assert self._start, "check_finetuning comes first"
        self._earlier = earlier = fitting_model(self._start, self._config)
        model = earlier.continued(self._config, [*self.task.training, *self.task.held_out])
        self.data_fingerprint += f"+start-{earlier.fingerprint()}"  # it labels some of the data
        if self._config.eval.patience is None:
            # The user's rows cannot show what a checkpoint has forgotten, and an early one, saved
            # at a high learning rate, has forgotten most.
            self.selection_metric = None
        return model

    def _provenance(self) -> dict[str, Any]:
        earlier = self._earlier.provenance
        scores = earlier.get("validation", {})
        calibration = {name: scores[name] for name in scores if name.startswith("calibration")}
        own = {
            "data_fingerprint": self.data_fingerprint,
            "start": earlier,
            "validation": calibration,
        }
        return super()._provenance() | own

    def _plan(self, encoded: list[Any], repeats: list[float], row_multiple: int) -> None:
        """Puts off the distilling, which a finished or a refused run can do without."""
        if not encoded:
            raise InputError("every training row was skipped; shorten the rows, or add others")
        self._labelled, self._repeats, self._row_multiple = encoded, np.array(repeats), row_multiple
        rows = max(self._repeats.sum(), LEAST_EPOCH) * (1 + self._config.data.distilled)
        self.steps_per_epoch = math.ceil(rows / self._config.train.batch_size)

    @functools.cached_property
    def _whole_run(self) -> Batches:
        """As one shuffled epoch, so that no distilled question need come twice."""
        options, ratio = self._config.train, self._config.data.distilled
        steps = options.max_steps or options.epochs * self.steps_per_epoch
        examples = steps * options.batch_size + 0.5  # rounding must not cost a step
        wanted = examples * ratio / (1 + ratio)
        distilled = self._distilled(min(int(wanted), MOST_DISTILLED))
        labelled = (examples - wanted if distilled else examples) / self._repeats.sum()
        repeats = [*self._repeats * labelled, *(wanted / len(distilled) for _ in distilled)]
        pads = backend.prefers_padding()
        plan = Plan(options.batch_size, self._config.seed, self._row_multiple, repeats, pads)
        return self.model.batches([*self._labelled, *distilled], plan)

    def _distilled(self, count: int) -> list[Any]:
        if not (questions := self.task.general_questions(count)):
            return []
        logger.info("Parsing %d general questions, to hold the model to them", len(questions))
        teacher = self._earlier.decoder(self.model.config.dtype)
        distil = functools.partial(self.model.distilled, teacher)
        found: list[Any] = []
        is_hidden = None if is_lead() else True  # None shows the bar on a terminal only
        with tqdm(total=len(questions), desc="distilling", leave=False, disable=is_hidden) as bar:
            while part := questions[len(found) :][:_QUESTIONS_A_ROUND]:
                found += share_out(distil, part)
                bar.update(len(part))
        return [example for example in found if example is not None]

    def batches(self, start: int, stop: int) -> Iterable[Any]:
        if self.task.validation:
            self.before()
        return self._whole_run.between(start, stop, jax.process_index(), jax.process_count())

    def initial_params(self) -> tuple[Params, Params]:
        trained: Params = {}
        frozen: Params = {}
        for path, value in self._earlier.all_params():
            (frozen if self.model.is_frozen(path) else trained)[path] = np.asarray(value, "float32")
        return trained, self._narrowed(frozen)

    def before(self) -> dict[str, Any]:
        """The starting model's scores, with its own lexicon."""
        if self._before is None:
            logger.info("Scoring the starting model")
            self._before = self._scores(self._earlier)
        return self._before

    def outcome(self, progress: Progress) -> str:
        """Before and after, for the terminal. Every process must make the call."""
        chosen = f" They chose step {progress.best_step}." if self.selection_metric else ""
        lines = [
            f"Rows not trained on: {len(self.task.validation):,}.{chosen}",
            _line("", _SHOWN.values()),
            _line("before", _percentages(self.before())),
            _line("after", _percentages(progress.best_scores)),
        ]
        return "\n".join(lines)


def _percentages(scores: Mapping[str, float]) -> Sequence[str]:
    return [f"{100 * scores[name]:.1f}" for name in _SHOWN]


def _line(label: str, cells: Iterable[str]) -> str:
    return f"{label:<6}" + "".join(f"{cell:>8}" for cell in cells)
