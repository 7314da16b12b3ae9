import json
from pathlib import Path

import pytest

from qdmr_jax import Decomposition, InputError, Parser, metrics
from qdmr_jax.cli.main import main
from qdmr_jax.tasks.qdmr.task import TINY_DATA


@pytest.fixture(scope="module")
def workdir(trained):
    return trained("break_biaffine:tiny")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "txt"])
def test_evaluate_gives_parsed_rows_the_runs_own_score(workdir, suffix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gold, parsed = TINY_DATA / "dev.csv", f"parsed.{suffix}"
    flags = [f"--model={workdir}", "--precision=float32"]
    assert main(["parse", *flags, f"--input={gold}", f"--output={parsed}"]) in (0, 1)
    assert main(["evaluate", f"--gold={gold}", f"--predictions={parsed}", "--output=out.json"]) == 0
    score = json.loads(Path("out.json").read_text())["logical_form_em"]
    decoded = json.loads((workdir / "decoded" / "scores.json").read_text())
    assert decoded["scores"] == {"logical_form_em": score} and score > 0


def test_a_result_has_a_logical_form_and_no_text(workdir):
    question = "Which goats are brown?"
    result = Parser.load(workdir, precision="float32").parse(question)
    assert str(result) == "SELECT[]{brown,goat}" and result.decomposition is None
    assert result.pretty() == f"{question}\n  1. SELECT[]{{brown,goat}}"
    assert Decomposition.from_dict(json.loads(json.dumps(result.to_dict()))) == result
    assert metrics.logical_form_em(result, "return brown goats", question) == 1
    with pytest.raises(InputError, match="score it by logical_form_em"):
        metrics.exact_match(result, "return brown goats")
    with pytest.raises(InputError, match="writes no steps"):
        result.run(str)


def test_the_report_takes_a_run_with_one_metric(workdir, tmp_path):
    assert main(["report", str(workdir), f"--output={tmp_path / 'report.html'}"]) == 0
    assert "LF-EM by length" in (tmp_path / "report.html").read_text()
