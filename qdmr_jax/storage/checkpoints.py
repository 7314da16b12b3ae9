"""Reads the Orbax checkpoints in `checkpoints/<step>/`, and passes over damaged ones.

They hold whole host arrays, written by one process, so any layout of devices can resume from them.
"""

import itertools
import json
import logging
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
    saved_steps,
)

logger = logging.getLogger(__name__)


class TrainState(NamedTuple):
    params: Params  # the trained ones only
    optimizer: Any


class _Damaged(Exception):
    pass


def tree_checksum(tree: Any) -> int:
    """Orbax notices a short file, but not a changed byte. A sum is free of the leaves' order."""
    return sum(zlib.crc32(np.ascontiguousarray(leaf).data) for leaf in jax.tree.leaves(tree))


def json_checksum(value: Any) -> int:
    return zlib.crc32(json.dumps(value, sort_keys=True).encode())


def _read_item(workdir: Path, step: int, name: str, like: Any = None) -> Any:
    """One item, on the host. Without `like`, a tree comes as nested dictionaries."""
    folder = checkpoint_folder(workdir, step)
    try:
        if name == "progress":
            item = read_json_item(workdir, step, name)
            checksum, item = json_checksum(item), Progress(**item)
        else:
            item = _read_tree(folder / name, like)
            checksum = tree_checksum(item)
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


def read_best(workdir: Path, step: int | None = None) -> tuple[Params, dict[str, Any]]:
    """The parameters of `step`, or else the best, or else the newest; and their step and scores.

    Changes nothing in the workdir, where training may be under way.
    """
    if not (steps := saved_steps(workdir)):
        raise InputError(f"{workdir} has no weights and no checkpoint yet; train for longer")
    if step is None:
        return _read_soundest(workdir, steps)
    if step not in steps:
        kept = ", ".join(map(str, steps))
        raise InputError(f"{workdir} has no checkpoint of step {step!r}; choose from {kept}")
    try:
        return _read_params(workdir, step, _read_item(workdir, step, "progress"))
    except _Damaged as damage:
        raise InputError(f"{damage}; restore it, or choose another step") from damage


def _read_params(workdir: Path, step: int, progress: Progress) -> tuple[Params, dict[str, Any]]:
    scores = progress.best_scores if step == progress.best_step else {}
    return _read_item(workdir, step, "params"), {"step": step, "validation": scores}


def _read_soundest(workdir: Path, steps: list[int]) -> tuple[Params, dict[str, Any]]:
    for best_only in (True, False):
        for step in reversed(steps):
            try:
                progress = _read_item(workdir, step, "progress")
                best = progress.best_step if best_only else None
                return _read_params(workdir, step if best is None else best, progress)
            except _Damaged as damage:
                if best_only:
                    logger.warning("%s; trying another", damage)
    raise InputError(f"every checkpoint in {workdir / CHECKPOINTS} is damaged; restore one")
