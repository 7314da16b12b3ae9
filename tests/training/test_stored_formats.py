import shutil
from pathlib import Path

import pytest
from training.toy import losses

from qdmr_jax import Parser
from qdmr_jax.backbones import choice
from qdmr_jax.cli.main import main

FORMAT_1 = Path(__file__).parent.parent / "fixtures" / "format_1"


@pytest.mark.parametrize("folder", ["model", "workdir"])
def test_format_1_parses_as_it_did(folder):
    parser = Parser.load(FORMAT_1 / folder, precision="float32")
    result = parser.parse("How many goats are white?", "greedy")
    assert str(result) == "return goats ;return #1 that are white ;return number of #2"
    assert result.log_prob == pytest.approx(-2.87048, abs=1e-4)


def test_a_format_1_workdir_resumes_as_it_did(tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "_SMALL_WIDTH", 16)
    workdir = shutil.copytree(FORMAT_1 / "workdir", tmp_path / "run")
    flags = [f"--config.data.dir={FORMAT_1 / 'data'}", "--config.train.max_steps=410"]
    assert main(["train", "--config=tiny", f"--workdir={workdir}", *flags]) == 0
    assert losses(workdir)[:4] == losses(FORMAT_1 / "workdir")
    assert losses(workdir)[4:] == [(410, pytest.approx(2.01745, abs=1e-4))]


def test_a_format_1_hsp_model_parses_as_it_did():
    parser = Parser.load(FORMAT_1 / "hsp_model", precision="float32")
    result = parser.parse("Which brown goats live at Zed?", "greedy")
    assert result.sub_questions == ("which goats live at zed", "is brown")
    assert result.predicates == ("farm.goats", "goat.colour")
    assert result.log_prob == pytest.approx(-1.23089, abs=1e-4)
