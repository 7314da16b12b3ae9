"""A sweep's runs as a Slurm array, through submitit."""

import json
import logging
import math
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import filelock
import submitit

from qdmr_jax.cli.main import main
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text
from qdmr_jax.training.sweep import PlannedRun

logger = logging.getLogger(__name__)

_DEFAULT_MINUTES = 240
_UNLIMITED_MINUTES = 365 * 24 * 60
_WARNING_SECONDS = 180  # before the time limit: enough to finish a validation and save
_MAX_REQUEUES = 100


class TrainingJob(submitit.helpers.Checkpointable):
    """Being Checkpointable, it is requeued with the same flags, and so resumes."""

    def __call__(self, flags: list[str]) -> None:
        status = main(["train", *flags])
        if status == 128 + signal.SIGUSR2:
            # The loop took the signal in order to save. submitit's handler now requeues the job.
            signal.raise_signal(signal.SIGUSR2)
        elif status:
            sys.exit(status)


def _queued_jobs() -> set[str]:
    """This user's jobs that are waiting or running. Unlike sacct, squeue needs no database."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        raise InputError(f"squeue failed ({answer.stderr.strip()}); try again when Slurm answers")
    return set(answer.stdout.split())


def _sbatch_options(options: Sequence[str]) -> dict[str, str | bool]:
    """Spelt as submitit spells them, so that they replace its defaults."""
    pairs = (option.lstrip("-").partition("=") for option in options)
    return {name.replace("-", "_"): value if equals else True for name, equals, value in pairs}


def _minutes(limit: str) -> int:
    """Reads each of sbatch's forms of --time, and rounds up as it does."""
    if limit.upper() in ("UNLIMITED", "INFINITE", "-1"):
        return _UNLIMITED_MINUTES
    if not (found := re.fullmatch(r"(?:([0-9]+)-)?([0-9]+(?::[0-9]+){0,2})", limit)):
        raise InputError("cannot read --slurm=time; write minutes, or [DAYS-]HOURS:MINUTES:SECONDS")
    days, parts = found[1], [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(days or 0) * 24 * 60 + math.ceil(seconds / 60) or _UNLIMITED_MINUTES


def submit(runs: Sequence[PlannedRun], folder: Path, options: Sequence[str]) -> None:
    """Submits the runs that an earlier call has not left in the queue, and prints their jobs."""
    if not all(map(shutil.which, ("sbatch", "squeue", "srun"))):
        raise InputError("Slurm's commands are not on PATH; run this on a login node")
    (logs := folder.resolve() / ".slurm").mkdir(parents=True, exist_ok=True)
    record = logs / "jobs.json"
    with filelock.FileLock(logs / "jobs.lock"):
        job_of = json.loads(record.read_bytes()) if record.exists() else {}
        queued = _queued_jobs()
        wanted = [run for run in runs if job_of.get(run.workdir.name) not in queued]
        jobs = _submit_array(wanted, logs, options) if wanted else []
        for run, job in zip(wanted, jobs, strict=True):
            job_of[run.workdir.name] = job.job_id
            print(job.job_id, run.workdir, sep="\t")
        with atomic_text(record) as file:
            json.dump(job_of, file, indent=2)
    waiting = len(runs) - len(wanted)
    logger.info("Submitted %d; %d were in the queue already. Logs: %s", len(jobs), waiting, logs)


def _submit_array(
    runs: Sequence[PlannedRun], logs: Path, options: Sequence[str]
) -> list[submitit.Job]:
    chosen = _sbatch_options(options)
    minutes = _minutes(str(chosen.get("time", _DEFAULT_MINUTES)))
    executor = submitit.SlurmExecutor(logs, max_num_timeout=_MAX_REQUEUES)
    executor.update_parameters(
        job_name="qdmr-jax",
        time=minutes,  # by this, submitit tells a time-out, which it counts, from a pre-emption
        signal_delay_s=min(_WARNING_SECONDS, minutes * 60 // 3),  # a short job must work too
        stderr_to_stdout=True,
        srun_args=["--kill-on-bad-exit"],  # a run cannot go on without one of its processes
        additional_parameters={"requeue": True, **chosen},
    )
    try:
        return executor.map_array(TrainingJob(), [run.train_flags() for run in runs])
    except submitit.core.utils.FailedJobError as error:
        raise InputError(f"sbatch refused the sweep ({str(error).strip()}); see --slurm") from error
