"""The end of a run, first on a decoder that only looks its answers up, and then on real models."""

import csv
import dataclasses
import json
import signal
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from training.children import Training
from training.toy import contents, train_toy

from qdmr_jax.cli.main import main
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.decoder import Decoder, graph_result
from qdmr_jax.storage import checkpoints
from qdmr_jax.storage.decoded import is_owed
from qdmr_jax.storage.progress import Progress, saved_steps
from qdmr_jax.tasks.cwq.task import TINY_DATA as CWQ_ROWS
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.report_split import QdmrReportSplit
from qdmr_jax.tasks.qdmr.task import TINY_DATA
from qdmr_jax.training import experiment, final_decode, finetuning, loop
from qdmr_jax.training.config_loading import flatten, load_config
from qdmr_jax.training.stop_signals import Stopped
from qdmr_jax.training.sweep import PlannedRun

QUESTIONS = ["goats", "=hens", "", "yaks", "hens"]
ROWS = [Example(f"q{at}", text, Graph(("goats",))) for at, text in enumerate(QUESTIONS)]


@dataclasses.dataclass
class Echo(Decoder):
    """A model, and its own decoder, whose only step is the question."""

    asked: list = dataclasses.field(default_factory=list)
    stop_at: str | None = None
    params: object = None
    provenance: dict = dataclasses.field(default_factory=dict)
    config = SimpleNamespace(dtype="float32")
    at_checkpoint = ModelFamily.at_checkpoint

    def decoder(self, dtype):
        return self

    def request(self, question):
        return question

    def decode(self, requests, settings):
        for at, question in enumerate(requests):
            self.asked.append((question, settings.outer))
            if question == self.stop_at:
                signal.raise_signal(signal.SIGTERM)
            yield at, graph_result(question, question, -1.0)


@pytest.fixture
def finish(monkeypatch):
    """Ends a run, and returns what the model was asked."""
    monkeypatch.setattr(checkpoints, "read_best", lambda _: ({}, {"step": 8}))
    monkeypatch.setattr(final_decode, "_ROWS_A_ROUND", 2)

    def run(workdir, settings=None, last_step=12, **model):
        task = SimpleNamespace(report_split=QdmrReportSplit("dev", ROWS), validation=ROWS[:2])
        parts = {"a.csv": ROWS[:2], "b.csv": ROWS[3:], "none.csv": []}
        task.report_files = {name: QdmrReportSplit(name, rows) for name, rows in parts.items()}
        fake = SimpleNamespace(task=task, model=Echo(**model))
        config = load_config("cwq_hsp" if "report.files" in (settings or {}) else "break", settings)
        final_decode.decode_report_split(fake, config, workdir, Progress(step=last_step))
        return fake.model.asked

    return run


def table(workdir):
    return list(csv.DictReader((workdir / "decoded" / "predictions.csv").read_text().splitlines()))


def scores(workdir):
    return json.loads((workdir / "decoded" / "scores.json").read_text())


def test_each_row_keeps_its_prediction_and_its_scores(finish, tmp_path):
    assert {outer for _, outer in finish(tmp_path)} == {5}
    rows, found = table(tmp_path), scores(tmp_path)
    assert [row["question_id"] for row in rows] == [row.question_id for row in ROWS]
    assert [float(row["exact_match"]) for row in rows] == [1, 0, 0, 0, 0]
    assert (rows[2]["decomposition"], rows[2]["error"]) == ("return", "the question is empty")
    assert not rows[1]["question_text"].startswith("=")
    assert (found["step"], found["rows"], found["rows_validated"]) == (8, 5, 2)
    assert found["scores"]["exact_match"] == 0.2
    assert found["contributions"]["ged"] == pytest.approx([float(row["ged"]) for row in rows])


def test_an_interrupted_decode_goes_on_where_it_stopped(finish, tmp_path):
    calm, stopped = tmp_path / "calm", tmp_path / "stopped"
    finish(calm)
    with pytest.raises(Stopped):
        finish(stopped, stop_at="goats")
    assert is_owed(stopped, flatten(load_config("break").to_dict()), Progress(step=12))
    assert [question for question, _ in finish(stopped)] == ["yaks", "hens"]
    assert contents(stopped) == contents(calm)


def test_each_further_file_is_decoded_once(finish, tmp_path):
    def asked(files):
        return [question for question, _ in finish(tmp_path, {"report.files": files})]

    finish(tmp_path)
    wanted = flatten(load_config("cwq_hsp", {"report.files": "b.csv,none.csv"}).to_dict())
    assert asked("a.csv") == ["goats", "=hens"]
    assert is_owed(tmp_path, wanted, Progress(step=12))
    assert asked("a.csv, b.csv,none.csv") == ["yaks", "hens"]
    assert not is_owed(tmp_path, wanted, Progress(step=12))
    kept = json.loads((tmp_path / "decoded" / "files" / "a.csv" / "scores.json").read_text())
    assert (kept["scores"]["exact_match"], scores(tmp_path)["rows"]) == (0.5, 5)


def test_a_signal_during_the_last_step_stops_the_run_before_it_decodes(tmp_path):
    with pytest.raises(Stopped):
        train_toy(
            tmp_path, tamper=lambda step, _: step == 12 and signal.raise_signal(signal.SIGTERM)
        )
    assert saved_steps(tmp_path)[-1] == 12


def test_a_first_stage_is_not_decoded(tmp_path, monkeypatch):
    trained, ended = [], []
    monkeypatch.setattr(finetuning, "check_finetuning", pytest.fail)  # no stage here fine-tunes
    monkeypatch.setattr(experiment, "Experiment", lambda *_, **__: Mock(data_fingerprint=""))
    monkeypatch.setattr(loop, "train", lambda *given, **_: trained.append(given[3]))
    monkeypatch.setattr(final_decode, "decode_report_split", lambda *given: ended.append(given[2]))
    flags = [f"--workdir={tmp_path}", "--config.train.start_from=tiny"]
    assert main(["train", "--config=tiny", *flags]) == 0
    assert (trained, ended) == ([tmp_path / "start", tmp_path], [tmp_path])


def test_it_is_done_again_only_if_the_run_or_the_request_changed(finish, tmp_path):
    assert finish(tmp_path) and not finish(tmp_path)
    assert finish(tmp_path, last_step=16)
    assert finish(tmp_path, {"report.search": "greedy"}, last_step=16)
    for name in ("scores.json", "predictions.csv"):
        (tmp_path / "decoded" / name).unlink()
        assert finish(tmp_path, {"report.search": "greedy"}, last_step=16)
    (tmp_path / "decoded" / "scores.json").write_text('{"request": ')
    assert finish(tmp_path, {"report.search": "greedy"}, last_step=16)


@pytest.mark.parametrize(
    ("settings", "rows"),
    [
        ({"eval.max_examples": "0"}, 0),
        ({"report.max_examples": "0"}, 0),
        ({"report.max_examples": "1"}, 1),
        ({"eval.max_examples": "2"}, 2),
        ({"eval.max_examples": "2", "report.max_examples": "99"}, 5),
    ],
)
def test_it_can_be_limited_or_turned_off(finish, tmp_path, settings, rows):
    finish(tmp_path, settings)
    assert (len(table(tmp_path)) if (tmp_path / "decoded").exists() else 0) == rows


def test_a_sweep_does_not_call_a_run_finished_until_it_has_decoded(tiny_workdir):
    def is_finished(settings):
        return PlannedRun("tiny", {}, load_config("tiny", settings), tiny_workdir).is_finished()

    assert is_finished({}) and not is_finished({"report.search": "paper"})


@pytest.mark.parametrize(
    ("spec", "gold", "metrics"),
    [
        ("tiny", TINY_DATA / "dev.csv", 5),
        ("cwq_hsp:tiny", CWQ_ROWS / "ComplexWebQuestions_dev.json", 3),
    ],
)
def test_evaluate_gives_the_kept_predictions_the_kept_scores(
    spec, gold, metrics, trained, tmp_path
):
    workdir, output = trained(spec), tmp_path / "metrics.json"
    flags = [f"--gold={gold}", f"--predictions={workdir / 'decoded' / 'predictions.csv'}"]
    assert main(["evaluate", *flags, f"--output={output}"]) == 0
    kept, evaluated = scores(workdir)["scores"], json.loads(output.read_text())
    assert len(kept) == metrics
    assert kept == pytest.approx({name: evaluated[name] for name in kept})


@pytest.mark.slow
def test_two_processes_share_out_the_rows_and_the_validation_loss(tmp_path):
    """Seven rows split unevenly. The second run's training is over, so its weights are the same."""
    settings = {"train.max_steps": 30, "eval.max_examples": 7}
    Training(workdir := tmp_path / "run", settings, processes=2).expect(0)
    shared = table(workdir)
    assert "validation_loss" in (workdir / "metrics.jsonl").read_text()
    (workdir / "decoded" / "scores.json").unlink()
    Training(workdir, settings).expect(0)
    for rows in (shared, alone := table(workdir)):
        for row in rows:
            del row["log_prob"], row["confidence"]  # their last digits depend on the batch
    assert len(shared) == 7 and shared == alone
