"""The questions that students learn from must include none that a model is measured on."""

import csv
import importlib
from pathlib import Path

import pytest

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
