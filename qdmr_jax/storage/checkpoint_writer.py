"""Writes a checkpoint with Orbax's CheckpointManager, and turns a failure into one line."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from orbax.checkpoint import checkpoint_managers as policies

from qdmr_jax.errors import InputError
from qdmr_jax.storage.checkpoints import TrainState, json_checksum, tree_checksum
from qdmr_jax.storage.progress import Progress, checkpoint_folder, newest_progress


class _ArrayWriter(ocp.type_handlers.NumpyHandler):
    """Lets every write end before it raises.

    Orbax raises at the first that fails. The rest then make the folder again after it was removed,
    and each prints a trace on finding its event loop closed.
    """

    async def _background_serialize(self, values: Any, infos: Any, args: Any = None) -> None:
        write = super()._background_serialize
        writes = map(write, zip(values), zip(infos), zip(args))
        for failure in filter(None, await asyncio.gather(*writes, return_exceptions=True)):
            raise failure


def _manager(folder: Path, best_steps: list[int]) -> ocp.CheckpointManager:
    """One that waits for no other process. It keeps the two newest steps, and `best_steps`."""
    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    arrays = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, _ArrayWriter(deepcopy_host_arrays=False)),
        (jax.Array, ocp.type_handlers.get_type_handler(jax.Array)),  # or Orbax warns at each save
    )
    trees = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone, type_handler_registry=arrays)
    handlers = ocp.handlers.DefaultCheckpointHandlerRegistry()
    handlers.add(None, ocp.args.PyTreeSave, trees)
    handlers.add(None, ocp.args.JsonSave, ocp.JsonCheckpointHandler(multiprocessing_options=alone))
    kept = [policies.LatestN(2), policies.CustomSteps(best_steps)]
    options = ocp.CheckpointManagerOptions(
        preservation_policy=policies.AnyPreservationPolicy(kept),
        cleanup_tmp_directories=True,
        lightweight_initialize=True,  # an old checkpoint's own records may be damaged
        # Orbax's thread would leave the checksums to the caller's; training/saving.py moves both.
        enable_async_checkpointing=False,
        num_deletion_threads=1,
        multiprocessing_options=alone,
    )
    return ocp.CheckpointManager(folder, options=options, handler_registry=handlers)


def save(workdir: Path, state: TrainState, progress: Progress) -> None:
    """Adds a checkpoint of NumPy arrays, and only then removes those no longer needed."""
    trees, record = state._asdict(), dataclasses.asdict(progress)
    checksums = {name: tree_checksum(tree) for name, tree in trees.items()}
    items = ocp.args.Composite(
        **{name: ocp.args.PyTreeSave(tree) for name, tree in trees.items()},
        progress=ocp.args.JsonSave(record),
        checksums=ocp.args.JsonSave(checksums | {"progress": json_checksum(record)}),
    )
    # A run may resume from either of the two newest, so the best of each is kept.
    records = (newest_progress(workdir), progress)
    best_steps = [one.best_step for one in records if one and one.best_step is not None]
    folder = checkpoint_folder(workdir, progress.step)
    try:
        with _raising_alone(), _manager(folder.parent, best_steps) as manager:
            manager.save(progress.step, args=items, force=True)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        for unfinished in folder.parent.glob(f"{folder.name}{ocp.utils.TMP_DIR_SUFFIX}*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        raise InputError(
            f"cannot save step {progress.step} in {workdir} ({_cause(error)}); earlier "
            "checkpoints are intact, so make room and run the same command again"
        ) from error


@contextlib.contextmanager
def _raising_alone() -> Iterator[None]:
    """Each of Orbax's threads logs a trace of the failure that it passes on, and outlives it."""

    def is_news(record: logging.LogRecord) -> bool:
        return "_SignalingThread" not in str(record.msg)

    earlier = set(threading.enumerate())
    logging.getLogger("absl").addFilter(is_news)
    try:
        yield
    finally:
        for thread in set(threading.enumerate()) - earlier:
            if type(thread).__module__.startswith("orbax."):
                threading.Thread.join(thread)  # its own `join` would raise again
        logging.getLogger("absl").removeFilter(is_news)


def _cause(error: Exception) -> str:
    """TensorStore buries the system's error in a long message."""
    code = re.search(r"os_error_code='(\d+)'", str(error))
    return os.strerror(int(code[1])) if code else str(error)
