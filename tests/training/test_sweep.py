import functools
import json
import os
import signal

import pytest
from training.toy import contents, losses, put_behind_the_commands

from qdmr_jax.cli.main import main
from qdmr_jax.cli.slurm import TrainingJob
from qdmr_jax.training.sweep import plan_sweep
from qdmr_jax.training.workdir import stored_config


@pytest.fixture
def use_toy(monkeypatch):
    """Puts the toy task in the parser's place, behind the real commands."""

    use = functools.partial(put_behind_the_commands, monkeypatch)
    use()
    return use


def sweep(folder, *flags):
    short = ["--config.train.max_steps=3", "--config.train.log_every=1"]
    short.append("--config.report.max_examples=0")  # the toy has nothing to decode
    return main(["sweep", "--config=tiny", f"--workdir={folder}", *short, *flags])


def test_a_sweep_is_variants_times_grid_times_seeds(tmp_path, use_toy):
    flags = ["--variants=default,literal+no_pointer", "--seeds=0,1"]
    assert sweep(tmp_path, *flags, "--grid=train.learning_rate=1e-3,0.001,0.01") == 0
    keys = ("model.interaction", "model.pointer", "train.learning_rate", "seed")
    assert sorted(tuple(map(stored_config(run).get, keys)) for run in tmp_path.iterdir()) == [
        (*variant, rate, seed)
        for variant in (("literal", False), ("residual", True))
        for rate in (0.001, 0.01)
        for seed in (0, 1)
    ]
    assert len(losses(tmp_path / "literal+no_pointer,train.learning_rate=0.01,seed=1")) == 3


def test_a_sweep_can_span_configs_and_repeat_only_some_of_them(tmp_path):
    variants = ["default", "no_sr", "break:default", "break:literal"]
    fixed = {"data.glove": "words.txt", "train.batch_size": "4"}
    runs = plan_sweep("cwq_hsp", variants, {"seed": ["3", "4"]}, fixed, tmp_path, ["no_sr"])
    assert {run.workdir.name: run.config_spec for run in runs} == {
        "default,seed=3": "cwq_hsp",
        "no_sr,seed=3": "cwq_hsp:no_sr",
        "no_sr,seed=4": "cwq_hsp:no_sr",
        "break,seed=3": "break",
        "break-literal,seed=3": "break:literal",
    }
    assert {run.config.train.batch_size for run in runs} == {4}
    assert [run.config.data.get("glove") for run in runs] == ["words.txt"] * 3 + [None] * 2
    (run,) = plan_sweep("break:tiny", ["cwq_hsp:no_dr"], {}, {}, tmp_path)
    assert run.config_spec == "cwq_hsp:tiny+no_dr"


def test_running_it_again_does_only_what_is_unfinished(tmp_path, use_toy, capsys):
    steps_run = []

    def stop_in_the_second_run(step, _):
        steps_run.append(step)
        if len(steps_run) == 5:
            signal.raise_signal(signal.SIGTERM)

    use_toy(tamper=stop_in_the_second_run)
    assert sweep(tmp_path, "--seeds=0,1,2") == 128 + signal.SIGTERM
    first = contents(tmp_path / "default,seed=0")
    assert sweep(tmp_path, "--seeds=0,1,2") == 0
    assert "Of 3 runs, 1 are finished" in capsys.readouterr().err
    assert steps_run == [1, 2, 3] * 3
    assert contents(tmp_path / "default,seed=0") == first


def test_a_failed_run_does_not_hold_up_the_rest(tmp_path, use_toy, capsys):
    assert sweep(tmp_path, "--grid=train.learning_rate=1e39,0.1") == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert len(losses(tmp_path / "default,train.learning_rate=0.1,seed=0")) == 3


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--variants=default,no_pointr", "unknown variant 'no_pointr'"),
        ("--seeds=0,one", "must be of type int"),
        ("--grid=model.dropout=0.1,2", "model.dropout is 2.0"),
        ("--grid=model.dropout", "write --grid=KEY=V1,V2"),
        ("--grid=train.max_steps=1,2", "both swept and fixed"),
        ("--variants=default,absent:default", "there is no config 'absent'"),
        ("--config.data.glove=words.txt", "has no key data.glove"),
        ("--repeat=default", "add --seeds"),
        ("--slurm=time=5", "add --cluster=slurm"),
    ],
)
def test_a_mistake_is_found_before_any_run_starts(tmp_path, flag, cause, capsys):
    assert sweep(tmp_path, flag) == 2
    assert cause in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_slurm_gets_one_array_and_no_run_that_is_queued(tmp_path, monkeypatch, capsys):
    programs = {
        "sbatch": f'cat "$1" > {tmp_path}/script; echo Submitted batch job 7',
        "squeue": f"cat {tmp_path}/queue",
        "srun": "exit 1",
    }
    for name, code in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{code}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    flags = ["--seeds=0,1,2", "--cluster=slurm", "--slurm=gpus-per-node=2", "--slurm=time=30"]
    submit = functools.partial(sweep, tmp_path / "runs", *flags)

    (tmp_path / "queue").write_text("")
    assert submit() == 0
    script = (tmp_path / "script").read_text()
    for option in ("array=0-2", "requeue", "gpus-per-node=2", "time=30", "signal=USR2@180"):
        assert script.count(f"#SBATCH --{option}") == 1
    jobs = json.loads((tmp_path / "runs" / ".slurm" / "jobs.json").read_text())
    assert jobs == {f"default,seed={seed}": f"7_{seed}" for seed in range(3)}

    capsys.readouterr()
    (tmp_path / "queue").write_text("7_0\n7_2\n")
    assert submit() == 0
    (line,) = capsys.readouterr().out.splitlines()
    assert line.endswith("default,seed=1")


def test_a_job_saves_before_it_asks_to_be_requeued(tmp_path, use_toy):
    use_toy(tamper=lambda step, _: step == 2 and signal.raise_signal(signal.SIGUSR2))
    saved_by_then = []
    earlier = signal.signal(
        signal.SIGUSR2, lambda *_: saved_by_then.append((tmp_path / "checkpoints" / "2").exists())
    )
    try:
        TrainingJob()(["--config=tiny", f"--workdir={tmp_path}"])
    finally:
        signal.signal(signal.SIGUSR2, earlier)
    assert saved_by_then == [True]
