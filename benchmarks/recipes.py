"""Which changes to the training recipe help?

    python benchmarks/recipes.py BREAK_DIR START FOLDER [RECIPE ...]

START is a model trained with `first_stage`. Each recipe trains it a little further, with one
change, and is compared with the unchanged control on the held-out rows, by greedy search. Scores
are kept in FOLDER, and a recipe that has them is not run again.
"""

import abc
import argparse
import dataclasses
import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import extra_rows
import jax
import numpy as np
from held_out import HeldOut, print_comparison
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax import Decomposition
from qdmr_jax.batching.packing import Batch, EncodedExample
from qdmr_jax.cli.allocator import keep_freed_memory
from qdmr_jax.layers.attention import MASKED
from qdmr_jax.layers.compilation import keep_compiled_programs
from qdmr_jax.models.transition.decider import Decider, summed_loss
from qdmr_jax.models.transition.params import Params, variables
from qdmr_jax.tasks.qdmr.dataset import load_break, texts_beside
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.mixture import Mixture
from qdmr_jax.tasks.qdmr.model_labelled import words_of
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.configs import VARIANTS
from qdmr_jax.training.loop import train
from qdmr_jax.training.mesh import make_mesh
from qdmr_jax.training.task import parse_to_validate
from qdmr_jax.training.transition_task import TransitionTask

EXTRA_ROWS = 7000  # a quarter of an epoch, with them
SMOOTHING = 0.1
AVERAGED = 5  # snapshots, over the second half of the run
SOURCES_ALONE = {"data.model_labelled": 0, "data.repeats.prerelease": 1.0}
COMMON = {
    "model.dropout": 0.0,
    "train.learning_rate": 3e-4,
    "train.max_steps": 100,
    "eval.every": 10,
}


class Trial(TransitionTask):
    """Keeps the newest weights wherever the loop would validate them."""

    def __init__(self, config: ConfigDict, start: Path) -> None:
        super().__init__(config, jax.device_count(), start)
        self.snapshots: list[Params] = []

    def validate(self, trained: Params) -> dict[str, Any]:
        self.snapshots = [*self.snapshots, jax.tree.map(np.array, trained)][-AVERAGED:]
        return {}

    def parse(self, trained: Params, questions: Sequence[str]) -> list[Decomposition]:
        model = dataclasses.replace(self._model, params=trained)
        return parse_to_validate(model, questions, self._config)


class SmoothedDecider(Decider):
    """Gives a share of each target's weight to all the nodes that its question allows."""

    def _node_log_probs(self, final: Array, batch: Batch) -> Array:
        log_probs = super()._node_log_probs(final, batch)
        uniform = log_probs.mean(axis=-1, where=log_probs > MASKED / 2, keepdims=True)
        return (1 - SMOOTHING) * log_probs + SMOOTHING * uniform


class Smoothed(Trial):
    def summed_loss(self, params: Params, batch: Batch) -> Array:
        log_probs: Any = SmoothedDecider(self._model.config).apply(variables(params), batch, True)
        return summed_loss(log_probs, batch)


class Augmented(Trial, abc.ABC):
    @abc.abstractmethod
    def _more_rows(self, rows: Sequence[Example]) -> list[Example]: ...

    def _unseen(self, rows: Sequence[Example]) -> list[Example]:
        """Those that repeat no held-out, dev or test question."""
        folder = self._config.data.dir
        scored = [row.question for row in (*self._validation, *load_break("low", folder).dev)]
        taken = set(map(words_of, scored + texts_beside("low", folder, "test.csv")))
        return [row for row in rows if words_of(row.question) not in taken]

    def _encode(self, mixture: Mixture) -> tuple[list[EncodedExample], list[float]]:
        more = self._more_rows([row for row, _ in mixture.rows])
        chosen = random.Random(0).sample(more, min(len(more), EXTRA_ROWS))
        rows = [*mixture.rows, *((row, 1.0) for row in chosen)]
        return super()._encode(dataclasses.replace(mixture, rows=rows))


class Swapped(Augmented):
    def _more_rows(self, rows: Sequence[Example]) -> list[Example]:
        return self._unseen(list(extra_rows.swapped(rows)))


class BothLevels(Augmented):
    def _more_rows(self, rows: Sequence[Example]) -> list[Example]:
        unseen = self._unseen(load_break("high", self._config.data.dir).train)
        return [extra_rows.marked_as_high(row) for row in unseen]


RECIPES: dict[str, tuple[type[Trial], dict[str, Any]]] = {
    "control": (Trial, {}),
    "label_smoothing": (Smoothed, {}),
    "source_weights": (Trial, {**VARIANTS["rebalanced"], **SOURCES_ALONE}),
    "no_prerelease": (Trial, {"data.repeats.prerelease": 0.0}),
    "both_levels": (BothLevels, {}),
    "swapped_phrases": (Swapped, {}),
    "model_labelled": (Trial, {"data.model_labelled": EXTRA_ROWS}),
}


def run(name: str, held_out: HeldOut, data_dir: str, start: Path, folder: Path) -> None:
    kind, changes = RECIPES[name]
    settings = {**COMMON, **changes, "data.dir": data_dir}
    config = load_config("break:lora+holdout", {key: str(settings[key]) for key in settings})
    trial, workdir = kind(config, start), folder / name
    shutil.rmtree(workdir, ignore_errors=True)  # a resumed run would lack its snapshots
    train(trial, config, make_mesh(), workdir)
    models = {name: trial.snapshots[-1]}
    if name == "control":
        mean = jax.tree.map(lambda *values: np.mean(values, axis=0), *trial.snapshots)
        models = {"weight_averaging": mean, **models}
    for label, trained in models.items():
        np.save(folder / label, held_out.score(trial.parse(trained, held_out.questions)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="BREAK_DIR")
    parser.add_argument("start", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipes", nargs="*", help=f"default: all of {', '.join(RECIPES)}")
    args = parser.parse_args()
    if unknown := set(args.recipes) - RECIPES.keys():
        parser.error(f"there is no recipe {min(unknown)}")
    keep_freed_memory()
    keep_compiled_programs()
    args.folder.mkdir(parents=True, exist_ok=True)
    held_out = HeldOut(args.data)
    for name in ("control", *(args.recipes or RECIPES)):
        if not (args.folder / f"{name}.npy").exists():
            run(name, held_out, args.data, args.start, args.folder)
    scores = {path.stem: np.load(path) for path in sorted(args.folder.glob("*.npy"))}
    control = scores.pop("control")
    for name, changed in scores.items():
        print(name)
        print_comparison(control, changed)


if __name__ == "__main__":
    main()
