"""A workdir's record of its run, which keeps another run from resuming there."""

import json
from pathlib import Path

from ml_collections import ConfigDict

from qdmr_jax.data.output import atomic_text
from qdmr_jax.errors import InputError
from qdmr_jax.inference.model_folder import DESCRIPTION
from qdmr_jax.training.config_loading import flatten
from qdmr_jax.training.task import Task

CONFIG = "config.json"

# A resumed run may differ in these and still be the same model on the same data.
_MAY_CHANGE = {
    "data.dir",
    "model.precision",
    "train.epochs",
    "train.max_steps",
    "train.log_every",
    "train.checkpoint_every",
    "eval.patience",
}


def prepare_workdir(workdir: Path, config: ConfigDict, task: Task, is_resuming: bool) -> None:
    if is_resuming:
        _check_same_run(workdir, config, task)
    workdir.mkdir(parents=True, exist_ok=True)
    with atomic_text(workdir / CONFIG) as file:
        file.write(config.to_json(indent=2) + "\n")
    task.describe(workdir)


def _check_same_run(workdir: Path, config: ConfigDict, task: Task) -> None:
    stored, given = flatten(json.loads((workdir / CONFIG).read_bytes())), flatten(config.to_dict())
    differences = [
        f"{key} = {stored[key]}, not {given[key]}"
        for key in sorted((stored.keys() & given.keys()) - _MAY_CHANGE)
        if stored[key] != given[key]
    ]
    provenance = json.loads((workdir / DESCRIPTION).read_bytes())["provenance"]
    if provenance["data_fingerprint"] != task.data_fingerprint:
        differences.append("other data files")
    if differences:
        raise InputError(
            f"{workdir} holds a run with {'; '.join(differences)}; use another --workdir"
        )
