"""Reads workdirs back, and groups the runs that differ only in their seed."""

import collections
import dataclasses
import json
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qdmr_jax.errors import InputError
from qdmr_jax.storage.decoded import Decoded, read_decoded, requests_of
from qdmr_jax.storage.progress import newest_progress
from qdmr_jax.training.config_loading import INCIDENTAL_KEYS
from qdmr_jax.training.metrics_log import read_metrics
from qdmr_jax.training.sweep import NO_VARIANT
from qdmr_jax.training.workdir import stored_config, stored_fingerprint

logger = logging.getLogger(__name__)

_SEED_IN_NAME = re.compile(r"(^|[-_,. ])seed[-_=]?\d+")
_NO_SETTINGS = {"seed", "report.files"}


@dataclasses.dataclass(frozen=True)
class RunResult:
    workdir: Path
    seed: int
    settings: dict[str, Any]  # all else that bears on the scores
    metrics: list[dict[str, Any]]
    best: dict[str, Any]  # the best checkpoint's line of metrics; empty if none was validated
    is_finished: bool  # with its training
    decoded: Decoded | None  # its scores on the report split
    on_files: dict[str, Decoded]  # and on each of `report.files`
    is_decoding: bool  # it has yet to give some of those


Groups = dict[str, list[RunResult]]


def _read_run(workdir: Path, config: dict[str, Any]) -> RunResult:
    metrics, progress = read_metrics(workdir), newest_progress(workdir)
    best: dict[str, Any] = {}
    if progress and progress.best_step:
        line = next((line for line in metrics if line["step"] == progress.best_step), {})
        best = line | progress.best_scores
    settings = {key: config[key] for key in config.keys() - INCIDENTAL_KEYS - _NO_SETTINGS}
    settings["data"] = stored_fingerprint(workdir)
    is_finished = progress is not None and progress.is_over(config)
    requests = requests_of(config, progress) if progress and is_finished else []
    answers = [read_decoded(workdir, request) for request in requests]
    decoded, *further = answers or [None]
    on_files = {answer.split: answer for answer in further if answer and answer.rows}
    return RunResult(
        workdir,
        config["seed"],
        settings,
        metrics,
        best,
        is_finished,
        decoded,
        on_files,
        is_decoding=not all(answers),
    )


def read_runs(folders: Sequence[Path]) -> list[RunResult]:
    """Each folder is a workdir, or holds workdirs, as a sweep's does."""
    configs: dict[Path, dict[str, Any]] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder} is not a folder; name workdirs, or a sweep's folder")
        candidates = [folder] if stored_config(folder) else sorted(folder.iterdir())
        found = {path.resolve(): config for path in candidates if (config := stored_config(path))}
        if not found:
            raise InputError(f"{folder} holds no run; name workdirs, or a sweep's folder")
        configs |= found
    runs = []
    for workdir, config in configs.items():
        if read_metrics(workdir):
            runs.append(_read_run(workdir, config))
        else:
            logger.warning("Left out %s, which has logged no step yet", workdir)
    if not runs:
        raise InputError("no run has logged a step yet; train for longer")
    return runs


def group_by_settings(runs: Sequence[RunResult]) -> Groups:
    """The groups, by a name taken from their workdirs.

    A repeated seed starts another group, since it would make the spread look smaller than it is.
    """
    groups = collections.defaultdict(list)
    seen: collections.Counter[tuple[str, int]] = collections.Counter()
    for run in runs:
        settings = json.dumps(run.settings, sort_keys=True)
        groups[settings, seen[settings, run.seed]].append(run)
        seen[settings, run.seed] += 1
    names = [_name(group) for group in groups.values()]
    named = {}
    for name, group in zip(names, groups.values(), strict=True):
        label = name if names.count(name) == 1 else ", ".join(str(run.workdir) for run in group)
        named[label] = group
    return named


def _name(group: Sequence[RunResult]) -> str:
    names = (
        _SEED_IN_NAME.sub("", run.workdir.name).lstrip("-_, ") or run.workdir.parent.name
        for run in group
    )
    return ", ".join(dict.fromkeys(names))


def find_control(groups: Groups, wanted: str | None) -> str | None:
    """The name of the group that the others are tested against; None if no run has predictions.

    `wanted` is a group's name or one of its workdirs. The default is a sweep's `default` variant,
    or else the first group.
    """
    usable = [name for name, runs in groups.items() if any(run.decoded for run in runs)]
    if wanted is None:
        return min(usable, key=lambda name: name.split(",")[0] != NO_VARIANT, default=None)
    named = [name for name in groups if name == wanted] or [
        name
        for name, runs in groups.items()
        if any(wanted == run.workdir.name or Path(wanted).resolve() == run.workdir for run in runs)
    ]
    if len(named) != 1:
        fault = "several runs" if named else "no run"
        raise InputError(f"--control={wanted} names {fault}; use one of {'; '.join(groups)}")
    if named[0] not in usable:
        raise InputError(
            f"the control, {named[0]}, has no predictions; run its train or sweep command again, "
            "with --config.report.max_examples above 0 if it had turned them off"
        )
    return named[0]


def differing_settings(groups: Groups) -> dict[str, list[Any]]:
    """Each setting on which the groups disagree, with its value in each."""
    settings = [group[0].settings for group in groups.values()]
    values = {key: [one.get(key) for one in settings] for key in sorted(set().union(*settings))}
    return {key: row for key, row in values.items() if any(value != row[0] for value in row)}
