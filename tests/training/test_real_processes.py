"""Processes that are killed, starved of disk, and spread over devices.

They train the toy, which compiles at once, unless the tiny parser's own numbers are the point.
"""

import itertools
import random
import shutil
import signal
import time

import numpy as np
import pytest
from training.children import Training
from training.toy import contents, final_bits, losses, put_behind_the_commands

from qdmr_jax.cli.main import main
from qdmr_jax.storage.progress import newest_progress, saved_steps
from qdmr_jax.training.metrics_log import read_metrics

pytestmark = pytest.mark.heavy  # the first to run starts the server of the children

SHORT = {
    "train.max_steps": 20,
    "train.log_every": 1,
    "train.checkpoint_every": 5,
    "eval.max_examples": 0,
}
SHARDED = {"train.shard_weights": True}
LAYOUTS = {
    "one device": ({}, {}),
    "four devices": ({}, {"devices": 4}),
    "two processes": ({}, {"processes": 2}),
    "four devices, sharded, accumulating": (SHARDED | {"train.microbatches": 4}, {"devices": 4}),
    "two processes of two, sharded": (SHARDED, {"processes": 2, "devices": 2}),
}


def start(workdir, layout="one device", **options):
    settings, devices = LAYOUTS[layout]
    return Training(workdir, SHORT | settings, **devices, **options)


def has_logged(workdir, step):
    return lambda: any(line["step"] >= step for line in read_metrics(workdir))


def is_saving(workdir):
    return any((workdir / "checkpoints").glob("*.orbax-checkpoint-tmp*"))


def assert_same_losses(workdir, reference):
    print("largest difference", abs(np.subtract(losses(workdir), losses(reference))).max())
    np.testing.assert_allclose(losses(workdir), losses(reference), rtol=0, atol=1e-5)


def copy_at_step_15(workdir, target):
    shutil.copytree(workdir, target)
    shutil.rmtree(target / "checkpoints" / "20")
    return target


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Each layout's undisturbed run, made on first use."""
    workdirs = {}

    def of(layout="one device", toy=False):
        if (layout, toy) not in workdirs:
            workdir = tmp_path_factory.mktemp("layout") / "run"
            start(workdir, layout, toy=toy).expect(0)
            workdirs[layout, toy] = workdir
        return workdirs[layout, toy]

    return of


def test_a_kill_in_mid_save_frees_the_workdir_and_changes_no_bit(
    tmp_path, finished, capsys, monkeypatch
):
    workdir, calm = tmp_path / "run", finished(toy=True)
    put_behind_the_commands(monkeypatch)
    with start(workdir, toy=True, hang_in_save=10) as training:
        training.wait_until(lambda: has_logged(workdir, 14)() and is_saving(workdir))
        flags = [f"--config.{key}={value}" for key, value in SHORT.items()]
        assert main(["train", "--config=tiny", f"--workdir={workdir}", *flags]) == 2
        assert "is in use by another run" in capsys.readouterr().err
    assert "Resuming from step 5" in start(workdir, toy=True).expect(0).output()
    assert (losses(workdir), final_bits(workdir)) == (losses(calm), final_bits(calm))


def test_two_processes_stop_together_and_one_device_resumes(tmp_path, finished):
    workdir = tmp_path / "run"
    training = start(workdir, "two processes of two, sharded", toy=True, stop_at=6)
    training.expect(128 + signal.SIGTERM)
    assert "Devices: 4 (cpu); processes: 2" in training.output(0)
    assert saved_steps(workdir)[-1] == losses(workdir)[-1][0] < 20
    assert len(list((workdir / "tensorboard").iterdir())) == 1
    assert "Saved step" in training.output(0)
    assert "Saved step" not in training.output(1)
    start(workdir, toy=True).expect(0)
    assert_same_losses(workdir, finished(toy=True))


@pytest.mark.parametrize("layout", ["one device", "two processes"])
def test_a_disk_that_takes_no_more_loses_nothing(tmp_path, finished, layout):
    workdir = copy_at_step_15(finished(toy=True), tmp_path / "run")
    saved = contents(workdir / "checkpoints")
    output = start(workdir, layout, toy=True, largest_file=10_000).expect(2).output()
    assert output.splitlines()[-1].startswith("qdmr-jax: cannot save step 20")
    assert "(File too large)" in output and "Traceback" not in output
    assert [path.name for path in (workdir / "checkpoints").iterdir()] == ["15"]
    assert contents(workdir / "checkpoints") == saved


@pytest.mark.parametrize(
    "layout",
    [
        *(pytest.param(layout, marks=pytest.mark.slow) for layout in list(LAYOUTS)[1:-1]),
        "two processes of two, sharded",
    ],
)
def test_every_layout_gives_the_same_losses(finished, layout):
    assert len(losses(finished(layout))) == 20
    assert_same_losses(finished(layout), finished())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("writer", "reader"),
    [*itertools.permutations(list(LAYOUTS)[:3], 2), *itertools.permutations(list(LAYOUTS)[3:])],
)
def test_a_checkpoint_resumes_on_another_layout(tmp_path, finished, writer, reader):
    workdir = copy_at_step_15(finished(writer), tmp_path / "run")
    assert "Resuming from step 15" in start(workdir, reader).expect(0).output()
    assert_same_losses(workdir, finished())


@pytest.mark.slow
def test_two_processes_validate_each_row_once(tmp_path):
    """Seven rows split unevenly. The model has learnt four, so a miscount changes the score."""
    from qdmr_jax.training.configs import tiny_config

    data = shutil.copytree(tiny_config().data.dir, tmp_path / "data")
    known = (data / "train.csv").read_text().splitlines()[1:5]
    unknown = (data / "dev.csv").read_text().splitlines()[:4]
    (data / "dev.csv").write_text("\n".join(unknown + known))
    lines = []
    for processes in (1, 2):
        workdir = tmp_path / str(processes)
        Training(workdir, {"data.dir": data}, processes=processes).expect(0)
        lines.append(read_metrics(workdir)[-1])
    assert sum(part["rows"] for part in lines[1]["by_steps"].values()) == 7
    assert 0 < lines[1]["exact_match"] < 1
    assert lines[1]["by_steps"] == lines[0]["by_steps"]


@pytest.mark.slow
def test_twenty_kills_change_no_bit(tmp_path):
    settings = SHORT | {"train.max_steps": 220, "train.checkpoint_every": 7}
    calm, workdir, moments = tmp_path / "calm", tmp_path / "killed", random.Random(0)
    Training(calm, settings).expect(0)
    in_mid_save = 0
    for kill in range(20):
        last_logged = max((step for step, _ in losses(workdir)), default=0)
        step = max(10 * kill + moments.randint(1, 9), last_logged + 1)
        with Training(workdir, settings) as training:
            training.wait_until(has_logged(workdir, step))
            if kill % 2:
                training.wait_until(lambda: is_saving(workdir))
            time.sleep(moments.uniform(0, 0.05))
        assert training.processes[0].exitcode == -signal.SIGKILL
        in_mid_save += is_saving(workdir)
    Training(workdir, settings).expect(0)
    print("kills in mid-save", in_mid_save)
    assert in_mid_save >= 3
    assert (losses(workdir), final_bits(workdir)) == (losses(calm), final_bits(calm))
    assert newest_progress(workdir).step == 220
    assert sorted(path.name for path in (workdir / "checkpoints").iterdir()) == ["217", "220"]
