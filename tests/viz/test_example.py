import runpy
import sys
from pathlib import Path

from qdmr_jax import Parser

EXAMPLE = str(Path(__file__).parents[2] / "examples" / "answer_step_by_step.py")


def test_the_example_answers_its_question(tiny_parser, monkeypatch, capsys):
    # The shared parser is compiled already.
    monkeypatch.setattr(Parser, "load", {"tiny": tiny_parser}.get)
    monkeypatch.setattr(sys, "argv", [EXAMPLE, "--model=tiny"])
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "#1 = boats -> Gull, Tern, Petrel",
        "#2 = Gull, Tern, Petrel that are red -> Tern",
        "#3 = owner of Tern -> the harbour school",
    ]


def test_answers_are_filled_in_as_they_are(decomposition_of):
    answer_steps = runpy.run_path(EXAMPLE)["answer_steps"]
    result = decomposition_of(*"abcdefghijkl", "#1 , #12 , # 1")
    *_, (query, _) = answer_steps(result, lambda query: rf"{query}\1#2")
    assert query == r"a\1#2 , l\1#2 , # 1"
