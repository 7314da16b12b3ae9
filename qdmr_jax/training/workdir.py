"""A workdir's lock and its record of its run, which keep any other run out."""

import contextlib
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from qdmr_jax.backbones.tokenizer import TOKENIZER
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text
from qdmr_jax.storage.model_folder import DESCRIPTION, WEIGHTS
from qdmr_jax.storage.progress import CHECKPOINTS, saved_steps
from qdmr_jax.training.config_loading import INCIDENTAL_KEYS, flatten
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.metrics_log import METRICS, read_metrics
from qdmr_jax.training.recipes import EDITION

CONFIG = "config.json"
FIRST_STAGE = "start"
_LOCK = ".lock"

# A resumed run may differ in these and still be the same model on the same data.
_MAY_CHANGE = INCIDENTAL_KEYS | {
    "model.precision",
    "train.epochs",
    "train.max_steps",
    "eval.patience",
    *("report.split", "report.search", "report.max_examples", "report.files"),
}


def stored_config(workdir: Path) -> dict[str, Any] | None:
    """The run's config, flattened. None if there is none, or the file is another program's."""
    try:
        config = json.loads((workdir / CONFIG).read_bytes())
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError):
        return None
    flat = flatten(config) if isinstance(config, dict) else {}
    return flat if {"seed", "data.fraction", "train.checkpoint_every"} <= flat.keys() else None


def stored_edition(workdir: Path) -> int:
    """That of the run in this workdir, or of its first stage; for a new run, the newest."""
    for folder in (workdir, workdir / FIRST_STAGE):
        if (config := stored_config(folder)) and _has_results(folder):
            return config.get("edition", 1)
    return EDITION


def _stored_description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        return description | {"data files": description["provenance"]["data_fingerprint"]}
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder / DESCRIPTION} is missing or damaged; restore it, or use another --workdir"
        ) from None


def stored_fingerprint(workdir: Path) -> str:
    return _stored_description(workdir)["data files"]


def _has_results(workdir: Path) -> bool:
    return bool(saved_steps(workdir) or read_metrics(workdir))


def _differing(stored: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """A key that only one side has was added by a later version."""
    return [key for key in sorted(stored.keys() & given.keys()) if stored[key] != given[key]]


def check_workdir(workdir: Path, config: ConfigDict) -> None:
    """Refuses a folder in which this run would overwrite anything. Needs no data and no model."""
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir} is a file; name a folder as --workdir")
    if (workdir / WEIGHTS).exists():
        raise InputError(f"{workdir} holds an exported model; use another --workdir")
    stored = stored_config(workdir)
    if stored is None:
        ours = (CONFIG, DESCRIPTION, TOKENIZER, METRICS, CHECKPOINTS)
        if taken := [name for name in ours if os.path.lexists(workdir / name)]:
            raise InputError(
                f"{workdir} has {', '.join(taken)} but no readable config of a run; "
                "use another --workdir"
            )
    elif _has_results(workdir):
        given = flatten(config.to_dict())
        if keys := [key for key in _differing(stored, given) if key not in _MAY_CHANGE]:
            values = "; ".join(f"{key} = {stored[key]}, not {given[key]}" for key in keys)
            raise InputError(f"{workdir} holds a run with {values}; use another --workdir")


def lock_workdir(workdir: Path, held: contextlib.ExitStack) -> None:
    """The system frees the lock when its process dies, however that happens."""
    workdir.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(filelock.FileLock(workdir / _LOCK, blocking=False))
    except filelock.Timeout:
        raise InputError(
            f"{workdir} is in use by another run; stop that one, or use another --workdir"
        ) from None


def is_in_use(workdir: Path) -> bool:
    if (workdir / FIRST_STAGE).is_dir() and is_in_use(workdir / FIRST_STAGE):
        return True
    if not (workdir / _LOCK).exists():
        return False
    try:
        with filelock.FileLock(workdir / _LOCK, blocking=False):
            return False
    except filelock.Timeout:
        return True


def record_run(workdir: Path, config: ConfigDict, experiment: Experiment) -> None:
    """Describes a new run, or checks that the run already there is this one."""
    check_workdir(workdir, config)
    is_resuming = _has_results(workdir)
    if is_resuming:
        _check_same_model(workdir, experiment)
    if stored_config(workdir) != flatten(config.to_dict()):
        with atomic_text(workdir / CONFIG) as file:
            file.write(config.to_json(indent=2) + "\n")
    if not is_resuming:
        (workdir / TOKENIZER).unlink(missing_ok=True)  # from an attempt that never got going
        experiment.describe(workdir)


def _check_same_model(workdir: Path, experiment: Experiment) -> None:
    """The same config can mean another model: the data's files or the backbone may have changed."""
    with tempfile.TemporaryDirectory() as scratch:
        experiment.describe(Path(scratch))
        given = _stored_description(Path(scratch))
    stored = _stored_description(workdir)
    parts = set(_differing(stored, given)) - {"provenance", "format_version"}
    if "data files" in parts:
        raise InputError(
            f"{workdir} holds a run on other data files (fingerprint {stored['data files']}, "
            f"not {given['data files']}); restore them, or use another --workdir"
        )
    if parts:
        raise InputError(
            f"{workdir} holds a run with another {' and '.join(sorted(parts))} "
            f"(see its {DESCRIPTION}); use another --workdir"
        )
