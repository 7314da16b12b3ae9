import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from qdmr_jax.cli.main import main
from qdmr_jax.metrics import scoring

GOLD = """question_id,question_text,decomposition
CLEVR_1,how many cubes ,return cubes ;return number of #1
CLEVR_2,red balls,return balls ;return #1 that are red
GEO_1,rivers,return rivers
"""
CUBES, BALLS = "return cubes ;return number of #1", "return balls ;return #1 that are red"
NAMELESS = "question,decomposition\na,a\nb,b\n"
WITH_IDS = "question_id,decomposition\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluate(predictions, *flags, gold=GOLD):
    name = "predictions.jsonl" if predictions.startswith("{") else "predictions.csv"
    Path(name).write_text(predictions, encoding="utf-8")
    Path("gold.csv").write_text(gold, encoding="utf-8")
    files = ["--gold=gold.csv", f"--predictions={name}", "--output=out.json", "--per-row=rows.csv"]
    return main(["evaluate", *files, *flags])


def result():
    return json.loads(Path("out.json").read_text())


def column(name):
    with Path("rows.csv").open(newline="", encoding="utf-8") as file:
        return [row[name] for row in csv.DictReader(file)]


def test_the_leaderboards_example_gives_its_known_answers(shared_data):
    folder = shared_data / "metrics"
    files = [
        f"--gold={folder}/example_labels.csv",
        f"--predictions={folder}/example_predictions.csv",
    ]
    assert main(["evaluate", *files, "--output=out.json"]) == 0
    known = {
        "exact_match": 24 / 99,
        "normalized_exact_match": 32 / 99,
        "logical_form_em": 35 / 99,
        "sari": 0.7061778423719823,
        "ged": 0.4089606835211786,
        "ged_upper_bounds": 0,
    }
    assert {name: result()[name] for name in known} == pytest.approx(known, abs=1e-12)


@pytest.mark.parametrize(
    "predictions",
    [
        f"decomposition\n{CUBES}\n\nreturn rivers\n",
        f'decomposition\n{CUBES}\n""\nreturn rivers\n\n\n',
        f"decomposition\n\n{CUBES}\n\nNA\n\nreturn rivers\n",
        f"{WITH_IDS}GEO_1,return rivers\n\nCLEVR_2,\nCLEVR_1,{CUBES}\n",
        f"{WITH_IDS}1,{CUBES}\n2,return\n3,return rivers\n",
        f"{WITH_IDS},{CUBES}\n,\n,return rivers\n",
        f'{{"decomposition": "{CUBES}"}}\n{{"decomposition": null}}\n{{"decomposition": "rivers"}}',
    ],
)
def test_a_miss_stays_in_its_row_and_in_the_mean(predictions):
    assert evaluate(predictions) == 0
    assert column("question_id") == ["CLEVR_1", "CLEVR_2", "GEO_1"]
    for name in ("exact_match", "normalized_exact_match", "logical_form_em"):
        assert column(name) == ["1.0", "0.0", "1.0"]
        assert result()[name] == pytest.approx(2 / 3)


def test_a_blank_last_row_is_a_miss(capsys):
    assert evaluate(f"decomposition\n{CUBES}\n{BALLS}\n\n") == 0
    assert column("exact_match") == ["1.0", "1.0", "0.0"]
    assert "Empty predictions, scored as misses: 1" in capsys.readouterr().out


def test_numbered_predictions_find_the_rows_of_a_gold_without_ids():
    gold = "decomposition\nreturn a\nreturn b\n"
    assert evaluate(f"{WITH_IDS}2,b\n1,c\n", "--metrics=exact_match", gold=gold) == 0
    assert (column("question_id"), column("exact_match")) == (["1", "2"], ["0.0", "1.0"])


@pytest.mark.parametrize(
    ("name", "flags"), [("QuestionID", []), ("qid", []), ("_id", []), ("key", ["--id-column=key"])]
)
def test_reordered_rows_are_paired_by_any_id_column(name, flags, capsys):
    predictions = f"{name},decomposition\nGEO_1,return rivers\nCLEVR_2,{BALLS}\nCLEVR_1,{CUBES}\n"
    for gold in (GOLD, GOLD.replace("question_id", name)):
        assert evaluate(predictions, "--metrics=exact_match", *flags, gold=gold) == 0
        assert (result()["exact_match"], result()["paired_by"]) == (1, "id")
        assert "paired with the gold by id." in capsys.readouterr().out


def test_pairing_by_position_is_said_with_its_reason(capsys):
    Path("lines.txt").write_text(f"{CUBES}\n\nreturn rivers\n")
    assert evaluate("", "--predictions=lines.txt", "--metrics=exact_match") == 0
    assert (column("exact_match"), result()["paired_by"]) == (["1.0", "0.0", "1.0"], "position")
    assert "by position, since the predictions have no ids (--id-column" in capsys.readouterr().out


def test_the_files_may_have_different_encodings(capsys):
    text = "id,question,decomposition\n1,Zoë?,return Zoë\n"
    Path("excel.csv").write_text(text, "cp1252")
    flags = "--gold=excel.csv", "--metrics=exact_match", "--encoding=cp1252"
    assert evaluate(text, *flags) == 0
    assert "1 of them have another question" in capsys.readouterr().out
    assert evaluate(text, *flags, "--encoding-of-predictions=utf-8") == 0
    assert result()["exact_match"] == 1


def test_each_rows_texts_can_stand_beside_its_scores():
    gold = GOLD.replace("question_text", "asked")
    flags = "--metrics=exact_match", "--with-text", "--question-column=asked"
    assert evaluate("decomposition\n=a\nb\nc\n", *flags, gold=gold) == 0
    assert Path("rows.csv").read_text().splitlines()[:2] == [
        "question_id,exact_match,question_text,gold,prediction",
        f"CLEVR_1,0.0,how many cubes ,{CUBES},'=a",
    ]


def test_redirected_predictions_are_not_overwritten(monkeypatch):
    Path("rows.csv").write_text(GOLD)
    with Path("rows.csv").open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert evaluate("", "--predictions=-") == 2
    assert Path("rows.csv").read_text() == GOLD


def test_sari_sees_the_question_unstripped():
    scores = []
    for question in ("b", "b "):
        evaluate(
            "decomposition\na\n", "--metrics=sari", gold=f"question,decomposition\n{question},b\n"
        )
        scores.append(result()["sari"])
    assert scores == pytest.approx([9 / 12, 9.5 / 12])


@pytest.mark.parametrize(
    ("predictions", "gold", "message"),
    [
        (f"{WITH_IDS}CLEVR_1,a\nX,b\nGEO_1,c\n", GOLD, "1 missing id (CLEVR_2) and 1 extra id (X)"),
        (f"{WITH_IDS}GEO_1,a\nGEO_1,b\n", GOLD, "repeated ids in the predictions: GEO_1"),
        (f"{WITH_IDS}GEO_1,a\n", GOLD + "GEO_1,q,a\n", "repeated ids in the gold file: GEO_1"),
        (f"{WITH_IDS}GEO_1,a\n,b\n", GOLD, "no id on line 3 of the predictions"),
        ("decomposition\nCLEVR_1,a\nCLEVR_2,b\nGEO_1,c\n", GOLD, "each line opens with an id"),
        ("id,question,decomposition\n2,a,a\n1,b,b\n", NAMELESS, "line 3 has another question"),
        (WITH_IDS, GOLD, "predictions.csv: it has no rows"),
        ("decomposition\na\nb\n", GOLD, "2 predictions for 3 gold rows"),
        ("question,decomposition\nrivers,a\nb,b\nc,c\n", GOLD, "line 2 has another question"),
        ("decomposition\na\n", GOLD + "GEO_2,q,\n", "gold.csv: 1 of 4 rows have no label (GEO_2)"),
        ("decomposition\na\n", GOLD + "GEO_2, ,a\n", "gold.csv: no question in GEO_2"),
        ("decomposition\na\n", "question_id,question_text\n1,q\n", "found no decomposition"),
        ("decomposition\na\n", "question_text,decomposition\n", "gold.csv: it has no rows"),
        ("decomposition\na\n", GOLD + "GEO_2,q," + "a;" * 200, "characters in GEO_2"),
    ],
)
def test_files_that_do_not_fit_get_one_line(predictions, gold, message, capsys):
    assert evaluate(predictions, gold=gold) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out.json").exists()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--metrics=sari,bleu", "'bleu' is not one of exact_match"),
        ("--id-column=key", "none of the files has a column 'key'"),
        ("--metrics=", "'' is not one of exact_match"),
        ("--output=gold.csv", "--output would overwrite gold.csv"),
        ("--per-row=out.json", "--per-row would overwrite out.json"),
    ],
)
def test_bad_flags_get_one_line(flag, message, capsys):
    assert evaluate("decomposition\na\nb\nc\n", flag) == 2
    assert message in capsys.readouterr().err
    assert Path("gold.csv").read_text() == GOLD


def test_breakdowns_group_rows_by_their_gold(capsys):
    predictions = f"decomposition\n{CUBES}\nreturn wrong\nreturn rivers\n"
    assert evaluate(predictions, "--metrics=exact_match", "--by=source") == 0
    groups = {
        name: {group: (row["rows"], row["exact_match"]) for group, row in table.items()}
        for name, table in result()["breakdowns"].items()
    }
    assert groups == {
        "source": {"CLEVR": (2, 0.5), "GEO": (1, 1)},
        "operator": {"aggregate": (1, 1), "filter": (1, 0), "select": (3, 2 / 3)},
        "steps": {"1": (1, 1), "2": (2, 0.5)},
    }
    assert ["CLEVR", "2", "0.5000"] in map(str.split, capsys.readouterr().out.splitlines())
    assert "sari" not in result()


def test_a_repeated_flag_adds_to_its_list(capsys):
    assert evaluate(GOLD, "--metrics=exact_match,sari", "--by=source,steps") == 0
    joined = capsys.readouterr().out
    flags = "--metrics=exact_match --metrics=sari,sari --by=source --by=steps --by=source"
    assert evaluate(GOLD, *flags.split()) == 0
    assert capsys.readouterr().out == joined


def test_a_baseline_gets_a_paired_test():
    Path("baseline.csv").write_text("decomposition\nreturn a\nreturn b\nreturn rivers\n")
    assert evaluate(GOLD, "--metrics=exact_match", "--baseline=baseline.csv") == 0
    assert result()["baseline"]["exact_match"] == pytest.approx(1 / 3)
    test = result()["comparison"]["exact_match"]
    assert test["difference"] == pytest.approx(2 / 3)
    assert test["p_value"] == pytest.approx(0.5, abs=0.02)


def test_an_oversized_prediction_is_counted_and_the_tagger_named(capsys):
    assert evaluate(f"decomposition\n{CUBES}\n{BALLS}\n{'return a ;' * 200}\n") == 0
    assert (result()["oversized_predictions"], result()["ged_upper_bounds"]) == (1, 1)
    assert column("ged_is_exact") == ["1", "1", "0"]
    assert result()["tagger"] in capsys.readouterr().out


def test_several_processes_give_the_same_rows(monkeypatch):
    gold = GOLD + "GEO_2,lakes,return lakes\n"
    predictions = f"decomposition\n{BALLS}\n{BALLS}\nreturn the rivers\nreturn seas\n"
    evaluate(predictions, gold=gold)
    alone = Path("rows.csv").read_text()
    monkeypatch.setattr(scoring, "CHUNK_ROWS", 1)
    assert evaluate(predictions, gold=gold) == 0
    assert Path("rows.csv").read_text() == alone


def test_an_id_is_no_formula():
    gold = "question_id,decomposition\n=1+1,return a\n"
    assert evaluate(gold, "--metrics=exact_match", gold=gold) == 0
    assert column("question_id") == ["'=1+1"]


def test_scoring_loads_no_jax():
    Path("gold.csv").write_text(GOLD)
    program = (
        "import sys; from qdmr_jax.cli.main import main;"
        "sys.exit(main(['evaluate', '--gold=gold.csv', '--predictions=-']) or 'jax' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], input=GOLD, text=True, check=False)
    assert done.returncode == 0
