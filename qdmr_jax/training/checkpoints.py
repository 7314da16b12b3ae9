"""Orbax checkpoints in `checkpoints/<step>/`. The two newest and the best are kept."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from qdmr_jax.errors import InputError
from qdmr_jax.models.params import Params
from qdmr_jax.training.optimizer import TrainState
from qdmr_jax.training.progress import Progress

_NEWEST_KEPT = 2


class Checkpoints:
    def __init__(self, workdir: Path) -> None:
        self._folder = workdir.resolve() / "checkpoints"
        self._checkpointer = ocp.Checkpointer(ocp.CompositeCheckpointHandler())

    def steps(self) -> list[int]:
        """Orbax gives a folder its final name only once it is whole."""
        return sorted(int(path.name) for path in self._folder.glob("*") if path.name.isdigit())

    def save(self, state: TrainState, progress: Progress) -> None:
        items = ocp.args.Composite(
            params=ocp.args.PyTreeSave(state.params),
            optimizer=ocp.args.PyTreeSave(state.optimizer),
            progress=ocp.args.JsonSave(dataclasses.asdict(progress)),
        )
        self._folder.mkdir(exist_ok=True)
        self._checkpointer.save(self._folder / str(progress.step), items)
        for step in set(self.steps()[:-_NEWEST_KEPT]) - {progress.best_step}:
            shutil.rmtree(self._folder / str(step))

    def _read(self, step: int, **items: Any) -> Any:
        return self._checkpointer.restore(self._folder / str(step), ocp.args.Composite(**items))

    def read_progress(self, step: int) -> Progress:
        return Progress(**self._read(step, progress=ocp.args.JsonRestore()).progress)

    def read_state(self, step: int, like: TrainState) -> TrainState:
        """Restores onto the devices that `like` is on, however many wrote the checkpoint."""
        items = {
            name: ocp.args.PyTreeRestore(
                tree, restore_args=ocp.checkpoint_utils.construct_restore_args(tree)
            )
            for name, tree in like._asdict().items()
        }
        return TrainState(**self._read(step, **items))

    def read_params(self, step: int) -> Params:
        """The trained parameters alone, on the host."""
        stored = (
            ocp.PyTreeCheckpointer().metadata(self._folder / str(step) / "params").item_metadata
        )
        as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), stored.tree)
        return self._read(step, params=ocp.args.PyTreeRestore(restore_args=as_numpy)).params


def read_best(workdir: Path) -> tuple[Params, dict[str, Any]]:
    """The parameters that validated best, or else the newest; and their step and scores."""
    checkpoints = Checkpoints(workdir)
    if not (steps := checkpoints.steps()):
        raise InputError(f"{workdir} has no weights and no checkpoint yet; train for longer")
    progress = checkpoints.read_progress(steps[-1])
    step = progress.best_step or progress.step
    return checkpoints.read_params(step), {"step": step, "validation": progress.best_scores}
