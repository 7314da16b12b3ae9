import json
import logging
import signal
import struct
import sys
import threading

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event, SessionLog
from training.toy import ToyTask, contents, final_bits, losses, signal_at, train_toy

from qdmr_jax.errors import InputError
from qdmr_jax.storage import checkpoint_writer
from qdmr_jax.storage.checkpoints import read_best
from qdmr_jax.storage.progress import newest_progress, read_progress, saved_steps
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.metrics_log import read_metrics
from qdmr_jax.training.optimizer import rate_schedule
from qdmr_jax.training.stop_signals import Stopped


def events(workdir):
    """A TFRecord is a length, its checksum, the data and theirs."""
    for path in sorted((workdir / "tensorboard").iterdir()):
        data = path.read_bytes()
        while data:
            (length,) = struct.unpack("<Q", data[:8])
            yield Event.FromString(data[12 : 12 + length])
            data = data[16 + length :]


@pytest.mark.heavy
def test_tiny_learns_and_fills_its_workdir(tiny_workdir):
    lines = read_metrics(tiny_workdir)
    assert [line["step"] for line in lines] == list(range(10, 401, 10))
    assert lines[-1]["loss"] < lines[0]["loss"] / 20
    seconds = [line["elapsed_seconds"] for line in lines]
    assert seconds == sorted(seconds)
    plotted = [
        value.simple_value
        for event in events(tiny_workdir)
        for value in event.summary.value
        if value.tag == "loss"
    ]
    assert plotted == [line["loss"] for line in lines]
    assert json.loads((tiny_workdir / "config.json").read_text())["train"]["max_steps"] == 400
    assert saved_steps(tiny_workdir) == [200, 400]


@pytest.mark.heavy
def test_the_breakdown_by_length_adds_up_to_the_score(tiny_workdir):
    line = read_metrics(tiny_workdir)[-1]
    parts = line["by_steps"].values()
    assert sum(part["rows"] for part in parts) == 8
    total = sum(part["rows"] * part["logical_form_em"] for part in parts)
    assert total / 8 == pytest.approx(line["logical_form_em"])


def test_the_schedule_is_a_slanted_triangle():
    rates = rate_schedule("linear", 10, 0.2)(np.arange(10))
    np.testing.assert_allclose(rates, [1 / 3, 2 / 3, *np.arange(8, 0, -1) / 8], rtol=1e-6)
    assert rate_schedule("linear", 1, 0.06)(0) == 1


def test_the_log_has_each_steps_rates_and_its_gradient_norm_before_clipping(tmp_path):
    rates = {"train.learning_rate": 0.01, "train.backbone_learning_rate": 0.001}
    train_toy(tmp_path, rates | {"train.max_steps": 4, "train.warmup_fraction": 0.25})
    lines, shares = read_metrics(tmp_path), np.array([1 / 2, 1, 2 / 3, 1 / 3])
    for key, peak in rates.items():
        logged = [line[key.removeprefix("train.")] for line in lines]
        np.testing.assert_allclose(logged, peak * shares, rtol=1e-6)
    kernel, batch = ToyTask().initial_params()[0]["kernel"], next(ToyTask().batches(0, 1))
    gradient = 2 * batch.T @ (batch @ kernel - batch) / 64 / load_config("tiny").train.batch_size
    assert lines[0]["gradient_norm"] == pytest.approx(np.linalg.norm(gradient), rel=1e-5)


def test_steps_go_on_during_a_save_and_do_not_change_it(tmp_path, calm_toy, monkeypatch):
    save, moved_on, waits = checkpoint_writer.save, threading.Event(), []

    def late_save(workdir, state, progress):
        if progress.step == 8:
            waits.append(moved_on.wait(timeout=20))
        save(workdir, state, progress)

    monkeypatch.setattr(checkpoint_writer, "save", late_save)
    train_toy(tmp_path, tamper=lambda step, _: step == 12 and moved_on.set())
    assert waits == [True]
    assert final_bits(tmp_path, 8) == final_bits(calm_toy, 8)
    assert read_progress(tmp_path, 8).step == 8


def test_a_failed_save_ends_the_run_before_the_next(tmp_path):
    def block_the_folder(step, _):
        if step == 1:
            (tmp_path / "checkpoints").touch()

    with pytest.raises(InputError, match="cannot save step 4 in"):
        train_toy(tmp_path, tamper=block_the_folder)
    assert losses(tmp_path)[-1][0] < 8


def test_saving_is_silent_and_leaves_the_process_as_it_was(tmp_path, caplog):
    def state():
        return sys.unraisablehook, list(logging.getLogger("absl").filters)

    before = state()
    train_toy(tmp_path, {"train.max_steps": 1})
    assert state() == before
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_epochs_set_the_length_when_max_steps_does_not(tmp_path):
    assert train_toy(tmp_path, {"train.max_steps": None, "train.epochs": 2}).step == 8


def test_the_best_checkpoint_by_lf_em_is_kept_and_loaded(tmp_path):
    train_toy(tmp_path, {"train.max_steps": 24}, scores=[0.1, 0.6, 0.2, 0.3, 0.2, 0.1])
    assert saved_steps(tmp_path) == [8, 20, 24]
    params, chosen = read_best(tmp_path)
    assert chosen == {"step": 8, "validation": {"exact_match": 0.4, "logical_form_em": 0.6}}
    assert params["kernel"].tobytes() != final_bits(tmp_path)[1][0]


def test_early_stopping_keeps_its_count_across_a_resume(tmp_path):
    settings = {"train.max_steps": 100, "eval.patience": 2}
    with pytest.raises(Stopped):
        train_toy(tmp_path, settings, scores=[0.1, 0.5, 0.4], tamper=signal_at(13, signal.SIGTERM))
    progress = train_toy(tmp_path, settings, scores=[0.3, 0.9])
    assert (progress.step, progress.best_step) == (16, 8)
    finished = contents(tmp_path)
    assert train_toy(tmp_path, settings, scores=[0.9]) == progress
    assert contents(tmp_path) == finished


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR2])
def test_a_signal_saves_and_the_resumed_run_is_exact(tmp_path, calm_toy, number):
    handler = signal.getsignal(number)
    with pytest.raises(Stopped) as stop:
        train_toy(tmp_path, tamper=signal_at(6, number))
    assert stop.value.exit_status == 128 + number
    assert saved_steps(tmp_path) == [4, 6]
    assert signal.getsignal(number) == handler
    described = (tmp_path / "model.json").stat().st_mtime_ns
    train_toy(tmp_path)
    assert (losses(tmp_path), final_bits(tmp_path)) == (losses(calm_toy), final_bits(calm_toy))
    assert (tmp_path / "model.json").stat().st_mtime_ns == described


def test_steps_after_the_checkpoint_are_not_logged_twice(tmp_path, calm_toy):
    with pytest.raises(KeyboardInterrupt):  # a second Ctrl-C leaves without saving
        train_toy(tmp_path, tamper=signal_at(7, signal.SIGINT, signal.SIGINT))
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 7, "lo')
    train_toy(tmp_path)
    assert losses(tmp_path) == losses(calm_toy)
    assert len((tmp_path / "metrics.jsonl").read_text().splitlines()) == 12
    restarts = [e.step for e in events(tmp_path) if e.session_log.status == SessionLog.START]
    assert restarts == [1, 5]  # which makes TensorBoard forget steps 5 and 6


@pytest.mark.parametrize("bad_step", [6, 8])
def test_a_non_finite_loss_names_its_step_and_is_not_saved(tmp_path, bad_step):
    def poison(step, batch):
        batch *= np.nan if step == bad_step else 1

    with pytest.raises(InputError, match=f"loss at step {bad_step} is not finite"):
        train_toy(tmp_path, {"train.log_every": 100}, tamper=poison)
    assert saved_steps(tmp_path) == [4]
    assert np.isfinite(read_best(tmp_path)[0]["kernel"]).all()


def test_non_finite_weights_behind_a_finite_loss_are_not_saved(tmp_path):
    with pytest.raises(InputError, match="update at step 1 is not finite"):
        train_toy(tmp_path, {"train.learning_rate": 1e39, "train.checkpoint_every": 1})
    assert newest_progress(tmp_path) is None


def test_accumulation_gives_the_same_losses(tmp_path, calm_toy):
    train_toy(tmp_path, {"train.microbatches": 4})
    np.testing.assert_allclose(losses(tmp_path), losses(calm_toy), rtol=1e-6)
