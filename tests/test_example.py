import runpy
import sys
from pathlib import Path

import pytest
from parses import CONTEST, FakeParser

import qdmr_jax

EXAMPLES = Path(__file__).parent.parent / "examples"


def run_example(monkeypatch, *arguments):
    monkeypatch.setattr(qdmr_jax.Parser, "load", lambda level: FakeParser())
    monkeypatch.setattr(sys, "argv", ["example", *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / "answer_from_files.py"), run_name="__main__")


def test_the_example_answers_with_steps_and_sources(bart_base, monkeypatch, capsys):
    pytest.importorskip("torch")  # and `bart_base` skips the test if the Hub is out of reach
    monkeypatch.chdir(EXAMPLES)
    run_example(monkeypatch, "films", CONTEST)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "1. Who is the director of Jaws? -> Steven Spielberg (films/jaws.txt)"
    assert lines[-2].endswith("-> Alien (worked out)")
    assert lines[-1] == "Answer: Alien"


def test_the_example_names_an_empty_folder(tmp_path, monkeypatch, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_example(monkeypatch, tmp_path, CONTEST)
    assert "there is no text in" in capsys.readouterr().err
