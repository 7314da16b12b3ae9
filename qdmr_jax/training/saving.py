"""Saves checkpoints on another thread, while the steps go on."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.storage import checkpoint_writer
from qdmr_jax.storage.checkpoints import TrainState
from qdmr_jax.storage.progress import Progress


def check_finite(values: Any, what: str, step: int) -> None:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(values)):
        raise InputError(
            f"the {what} at step {step} is not finite, so it was not saved; "
            "train with lower learning rates, in another --workdir"
        )


class Saver:
    """One save at a time. Its failure is raised once, by the first call that finds it over."""

    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        self._thread = ThreadPoolExecutor(1, "saver")
        self._under_way: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A failed save came before whatever else ended the run, so it is the one to report."""
        with self._thread:
            self.wait()

    def start(self, snapshot: TrainState, progress: Progress) -> None:
        """`snapshot` is on the host, and nothing else may write to its memory."""
        self.wait()
        self._under_way = self._thread.submit(self._save, snapshot, copy.deepcopy(progress))

    def _save(self, snapshot: TrainState, progress: Progress) -> None:
        check_finite(snapshot, "update", progress.step)
        checkpoint_writer.save(self._workdir, snapshot, progress)

    def check(self) -> None:
        """Does not wait."""
        if self._under_way and self._under_way.done():
            self.wait()

    def wait(self) -> None:
        under_way, self._under_way = self._under_way, None
        if under_way:
            under_way.result()
