import csv
import json
from pathlib import Path

import pytest
import sacrebleu
import toy_cwq

from qdmr_jax.cli.main import main

GOLD = [*toy_cwq.rows(["Ba"]), toy_cwq.composition("Bo") | {"machine_question": ""}]
GOLD_DRS = ["the farm of ba # who owns #entity#", "which goats live at ba # is brown"]
DRS = ["The farm of Ba # who has #entity#", GOLD_DRS[1], "anything"]
QUERIES = [GOLD[0]["sparql"].replace("m.01x", "m.other").upper(), GOLD[0]["sparql"], ""]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("gold.json").write_text(json.dumps(GOLD, indent=2), encoding="utf-8-sig", newline="\r\n")
    write("new.jsonl", sparql=QUERIES, decomposition=DRS)


def write(name, **columns):
    rows = [
        {"id": gold["ID"], **{key: values[at] for key, values in columns.items()}}
        for at, gold in enumerate(GOLD)
    ]
    Path(name).write_text("\n".join(map(json.dumps, rows[::-1])))


def evaluate(*flags):
    return main(["evaluate", "--gold=gold.json", "--predictions=new.jsonl", "--output=out", *flags])


def test_queries_and_sub_questions_are_scored_overall_and_by_type(capsys):
    assert evaluate("--by=type", "--per-row=rows.csv") == 0
    found = json.loads(Path("out").read_text())
    bleu = sacrebleu.corpus_bleu(DRS[:2], [GOLD_DRS], tokenize="none", lowercase=True)
    assert found["logical_form_accuracy"] == pytest.approx(1 / 3)
    assert found["bleu_4"] == pytest.approx(bleu.score / 100)
    assert found["rouge_l"] == pytest.approx((7 / 8 + 1) / 2)
    assert found["rows_without_sub_questions"] == 1
    assert found["breakdowns"]["type"]["composition"]["logical_form_accuracy"] == 0.5
    assert "conjunction" in capsys.readouterr().out
    rows = list(csv.DictReader(Path("rows.csv").read_text().splitlines()))
    assert [row["rouge_l"] for row in rows] == ["0.875", "1.0", ""]


def test_only_what_the_predictions_have_is_scored():
    write("new.jsonl", decomposition=DRS)
    assert evaluate() == 0
    assert list(json.loads(Path("out").read_text())["intervals"]) == ["bleu_4", "rouge_l"]


def test_two_systems_are_compared():
    write("old.jsonl", sparql=[""] * 3, decomposition=DRS)
    assert evaluate("--baseline=old.jsonl") == 0
    tests = json.loads(Path("out").read_text())["comparison"]
    assert tests["logical_form_accuracy"]["difference"] == pytest.approx(1 / 3)
    assert tests["bleu_4"] == {"difference": 0, "interval": [0, 0], "p_value": 1}


@pytest.mark.parametrize(
    ("gold", "flag", "cause"),
    [
        (GOLD, "--metrics=sari", "a CWQ gold file has no sari"),
        (GOLD, "--by=steps", "a CWQ gold file has no steps"),
        (GOLD, "--predictions=ids.csv", "found no sparql or decomposition"),
        (GOLD[:2], "--by=type", "1 extra id"),
        ([row | {"sparql": " "} for row in GOLD], "--by=type", "no query in composition-Ba"),
        ([row | {"webqsp_question": ""} for row in GOLD], "--metrics=bleu_4", "machine_question"),
        ([*GOLD, 5], "--by=type", "row 4: not a JSON object"),
    ],
)
def test_a_mistake_is_one_line(gold, flag, cause, capsys):
    Path("gold.json").write_text(json.dumps(gold))
    Path("ids.csv").write_text("id,query\na,b\n")
    assert evaluate(flag) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_a_file_that_was_cut_short_is_named_with_its_line(capsys):
    Path("gold.json").write_text('\n[\n{"ID": "a",\n"sparql": ')
    assert evaluate() == 2
    assert "gold.json: line 4: invalid JSON" in capsys.readouterr().err
