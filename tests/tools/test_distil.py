"""The distiller, run as a user runs it, on the tiny model."""

import csv
import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

from qdmr_jax import Parser
from qdmr_jax.models.loading import load_model
from qdmr_jax.tasks.qdmr.task import TINY_DATA

ROOT = Path(__file__).parents[2]


def distil(*arguments):
    command = [sys.executable, ROOT / "tools/distil.py", "--config=tiny", *arguments]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_a_student_learns_from_the_teacher_that_knows(tiny_workdir, tiny_parser, tmp_path):
    trained = load_model(tiny_workdir)
    dataclasses.replace(trained, params=trained.random_params(1)).save(tmp_path / "ignorant")
    student = tmp_path / "student"
    flags = ["--config.train.epochs=100", "--config.model.dropout=0", "--output", student]
    ended = distil(tmp_path / "ignorant", tiny_workdir, *flags)
    assert ended.returncode == 0, ended.stderr

    provenance = json.loads((student / "model.json").read_bytes())["provenance"]
    ignorant, knowing = provenance["teacher_weights"]
    assert ignorant < knowing
    with (TINY_DATA / "train.csv").open(newline="") as file:
        questions = [row["question_text"] for row in csv.DictReader(file)]
    learnt = Parser.load(student, precision="float32").parse_batch(questions, search="greedy")
    taught = tiny_parser.parse_batch(questions, search="greedy")
    assert sum(str(a) == str(b) for a, b in zip(learnt, taught, strict=True)) >= 28  # of 32


def test_an_output_that_exists_is_refused_before_any_training(tmp_path):
    ended = distil("no-such-teacher", "--output", tmp_path)
    assert ended.returncode == 2
    assert "exists; name a new folder" in ended.stderr
