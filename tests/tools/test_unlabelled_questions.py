"""The questions that students learn from must include none that a model is measured on."""

import csv
import gzip
import importlib
from pathlib import Path

import pytest

from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.model_labelled import words_of
from qdmr_jax.tasks.qdmr.task import QdmrTask
from qdmr_jax.training.config_loading import load_config

CONFIGS = {"low": "break:shipped", "high": "break_high_level:shipped"}


@pytest.fixture
def tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "tools")
    return importlib.import_module


def dev_and_test(data):
    found = set()
    for path in [*data.glob("break/*/dev.csv"), *data.glob("break/*/test.csv")]:
        with path.open(encoding="utf-8", newline="") as file:
            found.update(words_of(row["question_text"]) for row in csv.DictReader(file))
    assert len(found) > 15_000
    return found


def held_out(data, level):
    flags = {"data.dir": str(data / "break"), "data.constraints": "0"}
    rows = QdmrTask(load_config(CONFIGS[level], flags)).validation
    return {words_of(row.question) for row in rows}


@pytest.mark.parametrize("level", CONFIGS)
def test_no_unlabelled_question_is_one_that_measures_the_level(tool, shared_data, level):
    listed = tool("unlabelled_questions").unlabelled(shared_data, level)
    assert len(listed) > 10_000
    measuring = dev_and_test(shared_data) | held_out(shared_data, level)
    assert measuring.isdisjoint(words_of(question) for _, question in listed)


def test_the_inventor_learns_from_no_question_that_measures_either_level(tool, shared_data):
    pytest.importorskip("torch")
    inventor = tool("invent_questions")
    by_source = inventor.questions_by_source(shared_data, inventor.unseen(shared_data))
    learnt = {words_of(question) for own in by_source.values() for question in own}
    assert len(learnt) > 30_000
    assert learnt.isdisjoint(dev_and_test(shared_data))
    for level in CONFIGS:
        assert learnt.isdisjoint(held_out(shared_data, level))


@pytest.mark.parametrize("level", CONFIGS)
def test_each_model_label_finds_its_question_and_none_measures_the_level(tool, shared_data, level):
    joiner = tool("model_labels")
    rows = list(joiner.labelled_rows(shared_data, joiner.LABELS / level))
    assert len(rows) > 15_000
    assert all(question and Graph.from_text(steps).steps for _, question, steps in rows)
    measuring = dev_and_test(shared_data) | held_out(shared_data, level)
    assert measuring.isdisjoint(words_of(question) for _, question, _ in rows)


def test_a_label_finds_its_question_whatever_its_case_and_punctuation(tool, tmp_path):
    joiner = tool("model_labels")
    (train := tmp_path / "break/QDMR/train.csv").parent.mkdir(parents=True)
    train.write_text("question_id,question_text\nA_1,WHO won ?\n")
    names = [f"A_{joiner.key_of(question)}" for question in ("Who won?", "Who lost?", "Who tied?")]
    rows = zip(names, ("", "", "Who tied?"), ["return it"] * 3, strict=True)
    with gzip.open(tmp_path / "a.csv.gz", "wt", newline="") as file:
        csv.writer(file).writerows([("question_id", "question_text", "decomposition"), *rows])
    found = [question for _, question, _ in joiner.labelled_rows(tmp_path, tmp_path)]
    assert found == ["WHO won ?", "", "Who tied?"]
