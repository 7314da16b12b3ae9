import contextlib
import dataclasses
import io
import json
import shutil
from unittest import mock

import jax
import numpy as np
import pytest
from training.toy import losses

from qdmr_jax import Parser
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.cli.main import main
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.storage.progress import Progress
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.task import TINY_DATA, QdmrTask
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.finetuning import FineTuning
from qdmr_jax.training.warm_start import named_model

CALIBRATION = {"calibration_slope": 0.5, "calibration_intercept": -1.0}
ROWS = [(f"When was ticket {number} opened?", "return x_at") for number in range(10, 30)]
TINY = {"model.backbone": "none", "model.lora_rank": "0", "model.precision": "float32"}
QUICK = {"train.learning_rate": 1e-2, "train.backbone_learning_rate": 1e-2, "data.distilled": 0.2}
QUICK |= {"eval.loss_examples": 0, "report.search": "greedy"}
KNOWN = [row.question_text for row in read_rows(TINY_DATA / "train.csv", [])][:12]


def write(path, rows):
    path.write_text("question\tdecomposition\n" + "".join(f"{q}\t{d}\n" for q, d in rows))
    return path


@pytest.fixture(scope="module")
def start(tiny_workdir, tmp_path_factory):
    model, folder = load_model(tiny_workdir), tmp_path_factory.mktemp("start") / "model"
    provenance = model.provenance | {"validation": {"logical_form_em": 0.9, **CALIBRATION}}
    dataclasses.replace(model, provenance=provenance).save(folder)
    return folder


def settings(start, data, **more):
    return TINY | {"train.start_from": str(start), "data.dir": str(data)} | more


def finetune(workdir, values):
    flags = [f"--config.{key}={value}" for key, value in values.items()]
    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        # On any others the tiny model goes in circles, which is slow.
        mock.patch("qdmr_jax.tasks.qdmr.task.general_questions", return_value=KNOWN),
    ):
        status = main(["train", "--config=break:finetune", f"--workdir={workdir}", *flags])
    return status, printed.getvalue().splitlines()


@pytest.fixture(scope="module")
def run(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finetune")
    values = settings(start, write(folder / "mine.tsv", ROWS)) | QUICK
    status, printed = finetune(folder / "run", values)
    assert status == 0
    return folder / "run", values, printed


def test_one_file_is_enough_and_the_run_ends_with_before_and_after(run):
    workdir, _, (heading, _, before, after, last) = run
    assert heading.startswith("Rows not trained on: 4.")
    assert before.split() == ["before", "0.0", "0.0"]
    assert after.split()[0] == "after" and float(after.split()[2]) > 0
    assert last == str(workdir)
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    assert [line["step"] for line in lines if "logical_form_em" in line] == [6, 12, 18, 24]


def test_the_model_writes_a_schema_word_and_keeps_its_lexicon_and_calibration(run, start):
    model = load_model(run[0])
    assert set(model.lexicon) == {*load_model(start).lexicon, "x_at"}
    assert CALIBRATION.items() <= model.provenance["validation"].items()
    result = Parser.load(run[0], precision="float32").parse(ROWS[0][0], "greedy")
    assert str(result) == "return x_at"


def test_a_run_resumes_as_it_would_have_gone_on(run, tmp_path):
    workdir = shutil.copytree(run[0], tmp_path / "run")
    shutil.rmtree(workdir / "checkpoints" / "24")
    status, printed = finetune(workdir, run[1])
    assert (status, printed[:-1]) == (0, run[2][:-1])
    assert losses(workdir) == losses(run[0])


def test_a_run_is_not_resumed_from_another_start(run, start, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(type(load_model(start)), "fingerprint", lambda model: "another")
    assert finetune(run[0], run[1])[0] == 2
    assert "start-another" in capsys.readouterr().err.splitlines()[-1]


def test_distilled_examples_hold_a_model_where_it_is(start, monkeypatch):
    teacher = load_model(start)
    distilled = teacher.distilled(teacher.decoder("float32"), ["goats " * 300, *KNOWN])
    assert distilled[0] is None
    distilled = json.loads(json.dumps([example for example in distilled if example]))
    labelled = teacher.encode(Example("", ROWS[0][0], Graph.from_text(ROWS[0][1])))
    loss = jax.jit(lambda params, batch: teacher.summed_loss(params, batch, None))
    alone = loss(teacher.params, teacher.batches([labelled], Plan(1, 0)).at(0))
    mixed = teacher.batches([*distilled, labelled], Plan(len(distilled) + 1, 0)).at(0)
    # What is left is the probability that the teacher gives to other symbols than its likeliest.
    assert alone - 1e-3 <= loss(teacher.params, mixed) <= alone + 0.1
    is_labelled = (mixed.probability[..., :1] == 1) & (mixed.probability[..., 1:2] == 0)
    only = mixed._replace(probability=np.where(is_labelled, 0, mixed.probability))
    moved = teacher.params | {"symbol_outputs": -teacher.params["symbol_outputs"]}
    assert loss(moved, only) > 10 * loss(teacher.params, only)


def test_every_other_part_of_the_start_is_carried_over(start, tmp_path):
    earlier = dataclasses.replace(load_model(start), reranker=object())
    config = load_config("break:finetune", settings(start, tmp_path))
    assert earlier.continued(config, []).reranker is earlier.reranker


def test_a_dev_file_is_used_and_gives_the_lexicon_no_words(start, tmp_path):
    write(tmp_path / "train.tsv", ROWS)
    write(tmp_path / "dev.tsv", [("Who has ticket 3?", "return ticket 3 ;return assignee of #1")])
    experiment = FineTuning(load_config("break:finetune", settings(start, tmp_path)), 1, start)
    assert (len(experiment.task.training), len(experiment.task.validation)) == (20, 1)
    assert "assignee" not in experiment.model.lexicon


@pytest.mark.parametrize(("patience", "kept"), [("none", 2), ("3", 1)])
def test_the_last_checkpoint_is_kept_unless_the_run_may_stop_early(patience, kept, start, tmp_path):
    values = settings(start, write(tmp_path / "mine.tsv", ROWS)) | {"eval.patience": patience}
    metric = FineTuning(load_config("break:finetune", values), 1, start).selection_metric
    progress = Progress()
    for progress.step, score in ((1, 0.75), (2, 0.5)):
        progress.record_validation({"logical_form_em": score}, metric)
    assert progress.best_step == kept


def test_words_of_the_held_out_rows_join_the_lexicon(start, tmp_path):
    path = write(tmp_path / "mine.tsv", [(f"Who is {n}?", f"return user_{n}") for n in range(5)])
    experiment = FineTuning(load_config("break:finetune", settings(start, path)), 1, start)
    assert len(experiment.task.training) == 4
    assert {f"user_{n}" for n in range(5)} <= set(experiment.model.lexicon)


def test_a_repeated_question_is_held_out_whole_whatever_the_order(tmp_path):
    rows = [*ROWS, *((question.upper(), steps) for question, steps in ROWS)]
    held_out = []
    for name, ordered in {"a.tsv": rows, "b.tsv": rows[::-1]}.items():
        path = write(tmp_path / name, ordered)
        task = QdmrTask(load_config("break:finetune", {"data.dir": str(path)}))
        held_out.append({row.question.lower() for row in task.validation})
        assert held_out[-1].isdisjoint(row.question.lower() for row in task.training)
    assert held_out[0] == held_out[1] and len(held_out[0]) == 4


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.dir": "none"}, "name their file or folder"),
        ({"data.dir": "absent.csv"}, "does not exist"),
        ({"data.dir": "."}, "or to your file"),
        ({"data.dir": "few.tsv"}, "too few to hold any out"),
        ({"train.start_from": "none"}, "needs a trained model"),
        ({"model.lora_rank": 32, "model.pointer": False}, "rank=0 --config.model.pointer=True"),
    ],
)
def test_a_mistake_is_named(changes, cause, start, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "few.tsv", ROWS[:4])
    assert finetune("run", settings(start, write(tmp_path / "mine.tsv", ROWS)) | changes)[0] == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("config", "level"), [("break", "low"), ("break_high_level", "high")])
def test_the_variant_describes_the_shipped_model_of_its_level(config, level):
    config = load_config(f"{config}:finetune")
    assert named_model(config.train.start_from) == shipped_model(level)
    described = json.loads((shipped_model(level) / "model.json").read_bytes())
    assert described["backbone"]["name"] == config.model.backbone
    for key in ("lora_rank", "interaction", "pointer"):
        assert described["architecture"][key] == config.model[key]


def test_a_model_here_comes_before_a_shipped_one_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "low").mkdir()
    assert named_model("low") == shipped_model("low")
    (tmp_path / "low" / "model.json").touch()
    assert named_model("low").resolve() == tmp_path / "low"
