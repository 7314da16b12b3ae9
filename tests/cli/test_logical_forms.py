"""`evaluate` and `compare`, for a system that writes logical forms and no text."""

import json
from pathlib import Path

import pytest

from qdmr_jax.cli.main import main
from qdmr_jax.viz.steps_plot import steps_figure

FILES = {
    "gold.csv": "question,decomposition\nred hens,red hens\nowls,owls\nhens,hens;number of #1\n",
    "text.txt": "return red hens\nreturn cats\nreturn hens ;return number of #1\n",
    "forms.csv": 'decomposition,logical_form\nreturn,"SELECT[]{hen,red}"\n'
    "return,\nreturn,SELECT[]{hen}\n",
    "both.csv": "decomposition,logical_form\nred hens,a\nowls,b\nhens,c\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def run(command):
    status = main([*command.split(), "--gold=gold.csv", "--output=out.json"])
    return json.loads(Path("out.json").read_text()) if status == 0 else status


def test_evaluate_scores_only_lf_em():
    found = run("evaluate --predictions=forms.csv --baseline=text.txt --by=steps")
    assert found["logical_form_em"] == pytest.approx(1 / 3) and found["empty_predictions"] == 1
    assert "sari" not in found and list(found["comparison"]) == ["logical_form_em"]


def test_decompositions_count_where_a_file_has_both():
    found = run("evaluate --predictions=both.csv --metrics=exact_match")
    assert found["exact_match"] == pytest.approx(2 / 3)


def test_compare_shows_the_other_metrics_as_not_applicable_and_draws_the_plot(capsys):
    flags = "--metrics=exact_match,logical_form_em --by=steps --plot=plot.png"
    found = run(f"compare _$a^$=text.txt forms.csv {flags}")
    forms = found["systems"]["forms"]
    assert forms["exact_match"] is None
    assert {name: test["difference"] for name, test in forms["against"]["_$a^$"].items()} == {
        "logical_form_em": pytest.approx(-1 / 3)
    }
    assert capsys.readouterr().out.splitlines()[2].split() == ["forms", "n/a"]
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    (axes,) = steps_figure(found["breakdowns"]["steps"]).axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [
        [[1, 50], [2, 100]],
        [[1, 50], [2, 0]],
    ]
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_$a^$", "forms"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate --predictions=forms.csv --metrics=sari", "forms.csv has logical forms and no"),
        ("compare text.txt forms.csv --metrics=sari", "use --metrics logical_form_em"),
        ("compare text.txt both.csv --metrics=sari --plot=a.png", "draws logical_form_em"),
        ("compare text.txt both.csv --plot=a.doc", "use one of .png"),
        ("compare text.txt both.csv --plot=absent/a.png", "no such folder"),
    ],
)
def test_a_mistake_is_one_line(command, cause, capsys):
    assert run(command) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
