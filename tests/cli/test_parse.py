"""The parse command with a real model. test_parse_files.py covers its files."""

import csv
import io
import json

import pytest

from qdmr_jax.cli.main import main

GOATS, BROWN = "return goats", "return goats ;return #1 that are brown"


@pytest.fixture
def parse(tiny_workdir, capsys):
    def run(*arguments):
        flags = [f"--model={tiny_workdir}", "--precision=float32"]
        return main(["parse", *flags, *map(str, arguments)]), *capsys.readouterr()

    return run


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8"))))


def test_questions_print_as_numbered_steps(parse):
    status, out, _ = parse("Which goats are brown?")
    assert status == 0
    assert "1. goats" in out and "2. #1 that are brown" in out


def test_json_has_a_line_for_each_question(parse):
    _, out, _ = parse("Show the goats.", "Which goats are brown?", "--json", "--top-k=2")
    first, second = map(json.loads, out.splitlines())
    assert (first["question_id"], first["decomposition"], first["error"]) == ("1", GOATS, None)
    assert set(second["steps"][1]) == {"text", "references", "operator", "log_prob"}
    assert len(second["alternatives"]) == 1


def test_a_refused_question_keeps_its_row_and_sets_the_status(parse, tmp_path):
    source, output = tmp_path / "in.csv", tmp_path / "out.csv"
    lines = ["ID;Question", "a;Show the goats.", "b;", f"c;{'goats ' * 300}", "d;=Dvořák 東京"]
    source.write_text("\r\n".join(lines), encoding="utf-8-sig")
    status, out, err = parse("--input", source, "--output", output)
    a, b, c, d = rows_of(output)
    assert (status, out) == (1, "")
    assert [row["decomposition"] for row in (a, b, c)] == [GOATS, "return", "return"]
    assert "empty" in b["error"] and "limit is 254" in c["error"] and "'c'" in err
    assert d["question_text"] == "'=Dvořák 東京"
    assert float(a["log_prob"]) < 0 < float(a["confidence"])


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_the_output_can_be_scored(parse, tmp_path, name):
    gold, output, scores = tmp_path / "gold.csv", tmp_path / name, tmp_path / "metrics.json"
    gold.write_text(
        f"id,question,decomposition\nx,Show the goats.,{GOATS}\ny,Show the goats.,{BROWN}"
    )
    assert parse("--input", gold, "--output", output)[0] == 0
    flags = [f"--gold={gold}", f"--predictions={output}", f"--output={scores}"]
    assert main(["evaluate", *flags, "--metrics=exact_match"]) == 0
    assert json.loads(scores.read_text())["exact_match"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["goats", "--top-k=9"], "widen the beams"),
        (["goats", "--model=nowhere"], "there is no folder nowhere"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(parse, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, out, err = parse(*arguments)
    assert (status, out) == (2, "")
    assert cause in err and len(err.splitlines()) == 1
