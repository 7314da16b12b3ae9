import csv

import pytest

from qdmr_jax.cli.main import main
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

QUESTION = "How many red boats go to Lima?"
ROWS = [
    (QUESTION, "boats; #1 that are red; #2 to Lima; number of #3", "exact"),
    (QUESTION, "boats; #1 to Lima; #2 that are red; number of #3", "equivalent"),
    (QUESTION, "boats; #2", "refused"),
    (QUESTION, "boats; #1 that are crimson; number of #2", "vocabulary"),
    ("", "boats", "refused"),
    (QUESTION, "boats; #1 that are red; Lima Lima go go", "model"),
    (QUESTION, "boats " * 600, "refused"),
]


def test_each_row_gets_a_verdict_and_they_are_counted(tiny_workdir, tmp_path, capsys):
    given, output = tmp_path / "gold.csv", tmp_path / "verdicts.csv"
    given.write_text("question,decomposition\n" + "".join(f"{q},{gold}\n" for q, gold, _ in ROWS))
    model = [f"--model={tiny_workdir}", "--precision=float32", "--search=greedy"]
    assert main(["explain", f"--input={given}", f"--output={output}", *model]) == 1
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert [row["verdict"] for row in rows] == [verdict for *_, verdict in ROWS]
    assert [bool(row["error"]) for row in rows] == [row["verdict"] == "refused" for row in rows]
    assert float(rows[5]["gold_log_prob"]) < float(rows[5]["log_prob"])
    _, *counts, _, words = capsys.readouterr().out.splitlines()
    assert [" ".join(line.split()[:2]) for line in counts] == [
        *("exact 1", "equivalent 1", "vocabulary 1", "search 0", "model 1", "refused 3")
    ]
    assert words.endswith("crimson (1)")


def test_a_batch_gets_the_verdicts_of_the_single_pages(tiny_parser, jumbled_questions):
    decoder, greedy = tiny_parser.decoder, search_settings("greedy")
    # A search that goes in circles has no page, though a batch judges its last resort.
    questions = [
        q for q in jumbled_questions if decoder.search_one(decoder.request(q), greedy).paths
    ]
    golds = [Graph.from_text(str(tiny_parser.parse(question, "paper"))) for question in questions]
    found = decoder.verdicts(questions, golds, greedy)
    one_of_each = {row.verdict: at for at, row in enumerate(found)}
    assert {"exact", "search"} <= one_of_each.keys()
    for verdict, at in one_of_each.items():
        assert decoder.explain(questions[at], greedy, golds[at]).verdict.blame == verdict


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either a question or --input"),
        ("Who?", "name it with --output"),
        ("--input=gold.csv --gold=boats", "for one question"),
        ("--input=gold.csv --output=page.html", "end --output in .csv"),
        ("--input=gold.csv --output=gold.csv", "would overwrite"),
        ("--input=gold.csv", "has no gold graph"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gold.csv").write_text("question,decomposition\nWho?,\n")
    assert main(["explain", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
