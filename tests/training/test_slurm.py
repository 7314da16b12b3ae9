"""Slurm's side is a fake: its variables, and its commands. JAX and submitit are real."""

import os

import jax
import pytest
from jax._src.clusters import ClusterEnv
from submitit.core.utils import DelayedSubmission

from qdmr_jax.cli.main import main
from qdmr_jax.training import processes

FOUR, EIGHT = "0,1,2,3", "0,1,2,3,4,5,6,7"
ALL = "all that it sees"


def task(per_node, rank=0, node=0, visible=None, **others):
    variables = {"STEP_TASKS_PER_NODE": per_node, "LOCALID": rank, "NODEID": node, **others}
    environment = {f"SLURM_{name}": str(value) for name, value in variables.items()}
    return environment | ({"CUDA_VISIBLE_DEVICES": visible} if visible else {})


LAYOUTS = {
    "a task for each node": (task("1(x2)", node=1, visible=FOUR), ALL),
    "a task for each node, with no GPUs listed": (task("1(x2)"), ALL),
    "a task for each GPU": (task("4(x2)", 3, visible=FOUR, GPUS_ON_NODE=4), [3]),
    "two tasks share eight": (task("2", 1, visible=EIGHT), [4, 5, 6, 7]),
    "three tasks share four": (task("3", 2, visible=FOUR), [2]),
    "the last of unlike nodes": (task("4(x2),2", 1, node=2, visible=FOUR), [2, 3]),
    "gpus-per-task=1": (task("4", 3, visible="0", GPUS_PER_TASK=1), ALL),
    "gpus-per-task=1, with no cgroup": (task("4", 3, visible="3"), ALL),
    "gpus-per-task=a100:2": (task("2", 1, visible="0,1", GPUS_PER_TASK="a100:2"), ALL),
    "tres-per-task": (task("2", 1, visible="0,1", TRES_PER_TASK="cpu=8,gres/gpu=2"), ALL),
    "gpu-bind=per_task:2": (task("2", 1, visible="2,3", GPUS_ON_NODE=4), ALL),
    "gpus-per-task=1, gpu-bind=none": (task("4", 2, visible=FOUR, GPUS_PER_TASK=1), [2]),
    "no GPUs listed": (task("2", 1), [1]),
}


@pytest.fixture
def devices_taken(monkeypatch):
    """Joins as far as JAX's reading of the variables, and connects to nothing."""
    jax.devices()  # claimed now, before the variables name GPUs

    def join(environment):
        calls = []
        step = {"JOB_ID": 7, "STEP_NODELIST": "localhost", "NTASKS": 8, "STEP_NUM_TASKS": 8}
        whole = task("1", PROCID=1, **step) | environment
        with monkeypatch.context() as patch:
            patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
            for name, value in whole.items():
                patch.setenv(name, value)
            patch.setattr(jax.config, "update", lambda *_: None)
            patch.setattr(jax.distributed, "initialize", lambda **given: calls.append(given))
            processes.join(None)
            (given,) = calls
            assert given["cluster_detection_method"] == "slurm"
            unset = (None, None, None, given["local_device_ids"], "slurm", 1)
            return given["local_device_ids"], ClusterEnv.auto_detect_unset_distributed_params(
                *unset
            )

    return join


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_task_takes_its_share_of_the_gpus_that_it_sees(devices_taken, layout):
    environment, expected = LAYOUTS[layout]
    *_, ids = devices_taken(environment)[1]
    assert (ids or ALL) == expected


def test_the_users_own_choice_of_devices_is_left_to_jax(devices_taken):
    assert devices_taken(task("1", visible=FOUR) | {"JAX_LOCAL_DEVICE_IDS": "2"})[0] is None


def test_idle_gpus_are_named(devices_taken, caplog):
    devices_taken(task("3", visible=FOUR))
    assert "leaves 1 idle" in caplog.text


@pytest.fixture
def submit(tmp_path, monkeypatch):
    programs = {"sbatch": f'cat "$1" > {tmp_path}/script; echo job 7', "squeue": "", "srun": ""}
    for name, code in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    command = ["sweep", "--config=tiny", f"--workdir={tmp_path}/runs", "--cluster=slurm"]
    return lambda *flags: main([*command, *flags])


@pytest.mark.parametrize(
    ("time", "minutes", "warning"),
    [
        ("30", 30, 180),
        ("2:30", 3, 60),
        ("12:00:00", 720, 180),
        ("2-6", 3240, 180),
        ("1-0:30", 1470, 180),
        ("1-01:01:01", 1502, 180),
        ("UNLIMITED", 525_600, 180),
        ("0", 525_600, 180),
    ],
)
def test_the_time_limit_reaches_sbatch_and_submitits_clock(
    submit, tmp_path, time, minutes, warning
):
    assert submit(f"--slurm=time={time}") == 0
    script = (tmp_path / "script").read_text().splitlines()
    assert {f"#SBATCH --time={time}", f"#SBATCH --signal=USR2@{warning}"} <= set(script)
    (job,) = (tmp_path / "runs" / ".slurm").glob("*_submitted.pkl")
    assert DelayedSubmission.load(job)._timeout_min == minutes


@pytest.mark.parametrize("option", ["time=2h", "time=1:2:3:4", "time"])
def test_a_time_that_slurm_would_not_read_is_refused(submit, tmp_path, option, capsys):
    assert submit(f"--slurm={option}") == 2
    assert "write minutes, or" in capsys.readouterr().err
    assert not (tmp_path / "script").exists()


@pytest.mark.parametrize(
    "command",
    [
        "train --config=tiny --workdir=gs://bucket/run",
        "sweep --config=tiny --workdir=s3://bucket/runs",
        "export run --output=gs://bucket/model",
        "parse Why? --output=s3://bucket/parses.csv",
        "explain Why? --output=az://bucket/page.html",
    ],
)
def test_a_bucket_is_refused_and_does_not_become_a_folder(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(command.split()) == 2
    assert f"cannot write {command.rpartition('=')[2]}: it is a URL" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []
