import json
from pathlib import Path

import pytest
import toy_cwq

from qdmr_jax.cli.main import main

GOLDS = ["return a", "return b", "return c ;return #1", " ;".join(["return d"] * 11)]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gold.csv").write_text("\n".join(["decomposition", *GOLDS]))
    Path("lr=1").mkdir()
    for name, right in (("a.txt", 1), ("b.txt", 4), ("c.txt", 2), ("lr=1/a.txt", 0)):
        Path(name).write_text("\n".join(GOLDS[:right] + ["return x"] * (4 - right)))


def run(command, arguments):
    flags = ["--gold=gold.csv", "--metrics=exact_match", "--output=out.json"]
    status = main([command, *flags, *arguments.split()])
    return json.loads(Path("out.json").read_text()) if status == 0 else status


def test_each_system_is_tested_against_the_first_as_evaluate_tests_it(capsys):
    systems = run("compare", "a.txt ours=b.txt c.txt")["systems"]
    assert {
        name: (each["exact_match"], list(each["against"])) for name, each in systems.items()
    } == {
        "a": (0.25, []),
        "ours": (1, ["a"]),
        "c": (0.5, ["a"]),
    }
    out = capsys.readouterr().out
    assert out.splitlines()[2].split()[:7] == [
        "ours",
        "1.0000",
        "1.0000",
        "to",
        "1.0000",
        "a",
        "+0.7500",
    ]
    assert "The rows of ours were paired with the gold by position" in out
    alone = run("evaluate", "--predictions=b.txt --baseline=a.txt")
    assert systems["ours"]["against"]["a"] == alone["comparison"]
    assert systems["a"]["intervals"] == alone["baseline"]["intervals"]


def test_all_pairs_by_number_of_steps(capsys):
    groups = run("compare", "a.txt b.txt c.txt --all-pairs --by=steps")["breakdowns"]["steps"]
    found = {
        group: [
            test["exact_match"]["difference"] for test in each["systems"]["c"]["against"].values()
        ]
        for group, each in groups.items()
    }
    assert found == {"1": [0.5, 0], "2": [0, -1], "10+": [0, -1]}
    assert "steps 1: 2 rows" in capsys.readouterr().out


def test_files_of_one_name_are_told_apart_by_their_paths():
    assert list(run("compare", "a.txt lr=1/a.txt")["systems"]) == ["a.txt", "lr=1/a.txt"]


def test_cwq_systems_are_compared_by_type_even_where_a_type_has_no_sub_questions():
    composition, conjunction = toy_cwq.rows(["Ba"])
    gold = [composition, conjunction | {"machine_question": ""}]
    Path("gold.json").write_text(json.dumps(gold))
    for name, query in (("a.json", composition["sparql"]), ("b.json", "?x")):
        Path(name).write_text(json.dumps([{"sparql": query, "decomposition": "a # b"}] * 2))
    flags = ["--gold=gold.json", "--by=type", "--output=out.json"]
    assert main(["compare", "b.json", "a.json", *flags]) == 0
    groups = json.loads(Path("out.json").read_text())["breakdowns"]["type"]
    tests = {kind: group["systems"]["a"]["against"]["b"] for kind, group in groups.items()}
    assert tests["composition"]["logical_form_accuracy"]["difference"] == 1
    assert "rouge_l" in tests["composition"] and "rouge_l" not in tests["conjunction"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a.txt", "two or more files"),
        ("a.txt a.txt", "two systems are called a.txt"),
        ("a.txt absent.csv", "cannot read absent.csv"),
        ("a.txt b.txt --output=b.txt", "would overwrite b.txt"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, capsys):
    assert run("compare", arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    "command", ["compare ours.csv ours2.csv", "evaluate --predictions=ours.csv"]
)
def test_only_a_row_that_a_run_would_skip_may_lack_a_prediction(command, capsys):
    rows = ["question_id,decomposition", "q1,return a", "q2,return b"]
    for name in ("ours.csv", "ours2.csv"):
        Path(name).write_text("\n".join(rows))
    Path("gold.csv").write_text("\n".join([*rows, "q3,return #1", "q4,return c ;return"]))
    result = run(*command.split(" ", 1))
    assert result.get("systems", {"ours": result})["ours"]["exact_match"] == 0.5
    assert "2 with a malformed gold had no prediction" in capsys.readouterr().out

    Path("gold.csv").write_text("\n".join([*rows, "q3,return #1", "q4,return c"]))
    assert run(*command.split(" ", 1)) == 2
    assert "1 missing id (q4)" in capsys.readouterr().err
