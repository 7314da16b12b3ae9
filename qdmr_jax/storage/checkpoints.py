"""Orbax checkpoints in `checkpoints/<step>/`.

They hold whole host arrays, written by one process, so any layout of devices can resume from them.
"""

import dataclasses
import functools
import itertools
import json
import logging
import os
import re
import shutil
import sys
import time
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import Params
from qdmr_jax.storage.progress import (
    CHECKPOINTS,
    Progress,
    checkpoint_folder,
    read_json_item,
    read_progress,
    saved_steps,
)

logger = logging.getLogger(__name__)

_NEWEST_KEPT = 2
_UNFINISHED = ".orbax-checkpoint-tmp"  # Orbax's mark on a folder that it is still writing
_SETTLING_SECONDS = 2


class TrainState(NamedTuple):
    params: Params  # the trained ones only
    optimizer: Any


class _Damaged(Exception):
    pass


def _checksum(tree: Any) -> int:
    """Orbax notices a short file, but not a changed byte. A sum is free of the leaves' order."""
    return sum(zlib.crc32(np.ascontiguousarray(leaf).data) for leaf in jax.tree.leaves(tree))


def _json_checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())


def _lone_checkpointer() -> ocp.Checkpointer:
    """One that waits for no other process."""
    alone = ocp.options.MultiprocessingOptions(primary_host=0, active_processes={0})
    registry = ocp.handlers.DefaultCheckpointHandlerRegistry()
    trees = ocp.PyTreeCheckpointHandler(multiprocessing_options=alone)
    registry.add(None, ocp.args.PyTreeSave, trees)
    registry.add(None, ocp.args.JsonSave, ocp.JsonCheckpointHandler(multiprocessing_options=alone))
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(alone), handler_registry=registry
    )
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


@functools.cache
def _hush_failed_writes() -> None:
    """`save` reports a failure once. Orbax's threads, and late writes, would each add a trace."""
    logging.getLogger("absl").addFilter(lambda record: "_SignalingThread" not in str(record.msg))
    earlier_hook = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        if str(unraisable.exc_value) != "Event loop is closed":
            earlier_hook(unraisable)

    sys.unraisablehook = hook


def save(workdir: Path, state: TrainState, progress: Progress) -> None:
    """Adds a checkpoint, and only then removes those that are no longer needed."""
    _hush_failed_writes()
    trees, record = state._asdict(), dataclasses.asdict(progress)
    checksums = {name: _checksum(tree) for name, tree in trees.items()}
    items = ocp.args.Composite(
        **{name: ocp.args.PyTreeSave(tree) for name, tree in trees.items()},
        progress=ocp.args.JsonSave(record),
        checksums=ocp.args.JsonSave(checksums | {"progress": _json_checksum(record)}),
    )
    folder = checkpoint_folder(workdir, progress.step)
    try:
        folder.parent.mkdir(exist_ok=True)
        _lone_checkpointer().save(folder, items)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError
        _remove_failed_save(workdir)
        raise InputError(
            f"cannot save step {progress.step} in {workdir} ({_cause(error)}); earlier "
            "checkpoints are intact, so make room and run the same command again"
        ) from error
    _prune(workdir)


def _cause(error: Exception) -> str:
    """TensorStore buries the system's error in a long message."""
    code = re.search(r"os_error_code='(\d+)'", str(error))
    return os.strerror(int(code[1])) if code else str(error)


def _prune(workdir: Path) -> None:
    """Keeps the newest, and the one that each of them calls best, in case it is resumed from."""
    steps = saved_steps(workdir)
    newest = steps[-_NEWEST_KEPT:]
    records = (read_progress(workdir, step) for step in newest)
    for step in set(steps) - {*newest, *(record.best_step for record in records if record)}:
        folder = checkpoint_folder(workdir, step)
        folder.rename(folder.with_suffix(_UNFINISHED))  # half a checkpoint must not pass for one
    _remove_unfinished(workdir)


def _unfinished(workdir: Path) -> list[Path]:
    return list((workdir / CHECKPOINTS).glob(f"*{_UNFINISHED}*"))


def _remove_unfinished(workdir: Path) -> None:
    for folder in _unfinished(workdir):
        shutil.rmtree(folder, ignore_errors=True)


def _remove_failed_save(workdir: Path) -> None:
    """Orbax raises at the first write that fails, and gives no way to wait for the others.

    They make the folder again, so it is removed until it stays away.
    """
    for _ in range(10):  # a folder that cannot be removed must not hang the run
        _remove_unfinished(workdir)
        time.sleep(_SETTLING_SECONDS)
        if not _unfinished(workdir):
            return


def _read_item(workdir: Path, step: int, name: str, like: Any = None) -> Any:
    """One item, on the host. Without `like`, a tree comes as nested dictionaries."""
    folder = checkpoint_folder(workdir, step)
    try:
        if name == "progress":
            item = read_json_item(workdir, step, name)
            checksum, item = _json_checksum(item), Progress(**item)
        else:
            item = _read_tree(folder / name, like)
            checksum = _checksum(item)
        has_checksums = (folder / "checksums").exists()  # the format does not require them
        if has_checksums and checksum != read_json_item(workdir, step, "checksums")[name]:
            raise ValueError("wrong checksum")
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # Orbax and TensorStore report damage in many ways
        logger.debug("Reading %s failed", folder / name, exc_info=True)
        raise _Damaged(f"The checkpoint {folder} is damaged in its {name}") from error
    return item


def _read_tree(folder: Path, like: Any) -> Any:
    handler = ocp.PyTreeCheckpointHandler()
    layout = handler.metadata(folder).tree if like is None else like
    as_numpy = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), layout)
    return handler.restore(folder, args=ocp.args.PyTreeRestore(like, restore_args=as_numpy))


def read(workdir: Path, step: int, like: TrainState) -> tuple[TrainState, Progress]:
    trees = {name: _read_item(workdir, step, name, tree) for name, tree in like._asdict().items()}
    return TrainState(**trees), _read_item(workdir, step, "progress")


def recover(workdir: Path, like: TrainState) -> int:
    """The newest step that reads back whole, or 0 in a new workdir. Later ones are set aside."""
    _remove_unfinished(workdir)
    damaged: dict[int, _Damaged] = {}
    for step in reversed(saved_steps(workdir)):
        try:
            read(workdir, step, like)
        except _Damaged as damage:
            damaged[step] = damage
            continue
        for later, reason in damaged.items():
            logger.warning("%s; set it aside as %s", reason, _set_aside(workdir, later).name)
        return step
    if damaged:
        raise InputError(
            f"every checkpoint in {workdir / CHECKPOINTS} is damaged; restore one, "
            "or move that folder away to start again"
        )
    return 0


def _set_aside(workdir: Path, step: int) -> Path:
    folder = checkpoint_folder(workdir, step)
    names = (folder.with_name(f"{step}.damaged-{count}") for count in itertools.count(1))
    return folder.rename(next(name for name in names if not name.exists()))


def read_best(workdir: Path) -> tuple[Params, dict[str, Any]]:
    """The parameters that validated best, or else the newest; and their step and scores.

    Changes nothing in the workdir, where training may be under way.
    """
    if not (steps := saved_steps(workdir)):
        raise InputError(f"{workdir} has no weights and no checkpoint yet; train for longer")
    for best_only in (True, False):
        for step in reversed(steps):
            try:
                progress = _read_item(workdir, step, "progress")
                chosen = progress.best_step if best_only and progress.best_step else step
                scores = progress.best_scores if chosen == progress.best_step else {}
                return _read_item(workdir, chosen, "params"), {"step": chosen, "validation": scores}
            except _Damaged as damage:
                if best_only:
                    logger.warning("%s; trying another", damage)
    raise InputError(f"every checkpoint in {workdir / CHECKPOINTS} is damaged; restore one")
