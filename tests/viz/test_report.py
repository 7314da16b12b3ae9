"""`qdmr-jax report`, on made-up workdirs: nothing is trained or compiled."""

import dataclasses
import html
import json
import re
from pathlib import Path

import numpy as np
import pytest

from qdmr_jax.cli.main import main
from qdmr_jax.storage.decoded import Decoded, request_of, write_decoded
from qdmr_jax.storage.progress import Progress

ODD_NAME = "<b>50% $x_1$ | & \x1b"
FIRST_RELEASE = Path(__file__).parents[1] / "fixtures" / "format_1"
CONFIG = {
    **{"data.fraction": 1.0, "train.checkpoint_every": 4, "train.max_steps": 12},
    **{"eval.patience": None, "eval.max_examples": None, "eval.split": "dev"},
}
REPORTING = {"report.split": "dev", "report.search": "fast", "report.max_examples": None}


def make_run(workdir, validations=(0.1, 0.2, 0.3), right=None, settings=(), **decoded):
    """`right` is how many of 100 rows it got right. Without it, the run is the first release's."""
    seed = int(workdir.name[-1]) if "seed=" in workdir.name else 0
    config = CONFIG | {"seed": seed} | (REPORTING if right else {}) | dict(settings)
    progress, lines = Progress(), []
    for score in validations:
        progress.step += 4
        scores = {"exact_match": 1 - score, "logical_form_em": score}
        scores |= {"by_steps": {"2": scores | {"rows": 1}}}
        scores |= {"validation_loss": 1 - score} if right else {}
        progress.record_validation(scores, "logical_form_em")
        lines.append({"step": progress.step, "loss": 1.0, **scores})
    files = {
        "config.json": [config],
        "model.json": [{"provenance": {"data_fingerprint": "toy"}}],
        "metrics.jsonl": lines,
        f"checkpoints/{progress.step}/progress/metadata": [dataclasses.asdict(progress)],
    }
    for name, records in files.items():
        (workdir / name).parent.mkdir(parents=True, exist_ok=True)
        (workdir / name).write_text("".join(json.dumps(record) + "\n" for record in records))
    if right:
        is_right = np.arange(100) < right
        rows = {"logical_form_em": is_right * 1.0, "ged": ~is_right * 0.5}
        record = Decoded(
            request_of(config, progress),
            *(progress.best_step, "dev", 100, "same", 0, "", {}),
            scores={name: values.mean() for name, values in rows.items()},
            contributions={name: values.tolist() for name, values in rows.items()},
        )
        write_decoded(workdir, dataclasses.replace(record, **decoded), [{"question_id": "a"}])


@pytest.fixture
def report(tmp_path, capsys):
    def run(*arguments, name="report.md"):
        assert main(["report", *map(str, arguments), f"--output={tmp_path / name}"]) == 0
        return capsys.readouterr().out.splitlines(), (tmp_path / name).read_text()

    return run


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    make_run(folder / "base,seed=0", [0.1, 0.4, 0.2])
    make_run(folder / "base,seed=1", [0.1, 0.2, 0.6])
    make_run(folder / ODD_NAME, [0.3, 0.1, 0.1], settings={"model.pointer": False})
    return folder


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    variants = {"ablated": (19, 20, 21), "default": (49, 50, 51), "erratic": (30, 60, 90)}
    for name, counts in variants.items():
        for seed, right in enumerate(counts):
            make_run(folder / f"{name},seed={seed}", right=right, settings={"variant": name})
    return folder


def cells(lines, start):
    (line,) = (line for line in lines if line.startswith(start))
    return line.strip("| ").split(" | ")


def test_without_predictions_seeds_are_averaged_at_their_best_checkpoints(old, report):
    table, page = report(old, name="report.html")
    assert table[:2] == ["| Run | Split | Seeds | EM | LF-EM |", "| --- | --- |" + " ---: |" * 3]
    assert table[3:] == ["| base | dev | 2 | 50.0 ± 14.1 | 50.0 ± 14.1 |"]
    assert r"base & dev & 2 & 50.0 $\pm$ 14.1 & 50.0 $\pm$ 14.1 \\" in html.unescape(page)
    assert "<th>model.pointer</th>" in page
    assert page.count("<svg") == 3
    assert not re.search(r"""(src|href)=["'](?!#)""", page)


def test_a_real_workdir_of_the_first_release_is_reported(report):
    last = json.loads((FIRST_RELEASE / "workdir" / "metrics.jsonl").read_text().splitlines()[-1])
    scores = (f"{100 * last[name]:.1f}" for name in ("exact_match", "logical_form_em"))
    assert report(FIRST_RELEASE / "workdir")[0][2:] == [
        f"| workdir | dev | 1 | {' | '.join(scores)} |"
    ]


def test_an_unfinished_run_is_counted_but_not_averaged(old, report, tmp_path):
    make_run(tmp_path / "base,seed=2", [0.0])
    table, _ = report(old, tmp_path / "base,seed=2")
    assert table[-1] == "| base | dev | 2 of 3 | 50.0 ± 14.1 | 50.0 ± 14.1 |"


def test_a_gap_counts_only_if_it_outruns_the_seeds(sweep, report):
    lines, written = report(sweep)
    assert written.splitlines() == lines and "## Differences from default" in lines
    assert "| erratic | dev | fast | 100 | 3 | 60.0 ± 30.0 | 20.0 ± 15.0 |" in lines
    _, _, counted, gap, interval, p_value = cells(lines, "| ablated | LF-EM")
    assert (counted, gap, p_value) == ("seeds and rows", "-30.0", r"\< 0.001")
    assert re.fullmatch(r"-39\.\d to -2\d\.\d", interval)
    assert cells(lines, "| ablated | GED")[3] == "+15.0"
    *_, gap, _, p_value = cells(lines, "| erratic | LF-EM")
    assert gap == "+10.0" and float(p_value) > 0.5


@pytest.mark.parametrize("control", ["ablated", "ablated,seed=1", "{}/ablated,seed=0/"])
def test_the_control_is_named_as_in_the_table_or_by_a_workdir(sweep, report, control):
    lines, _ = report(sweep, f"--control={control.format(sweep)}")
    assert cells(lines, "| default | LF-EM")[3] == "+30.0"


def test_latex_has_each_table_and_true_minus_signs(sweep, report):
    _, text = report(sweep, name="tables.tex")
    assert re.findall(r"begin\{tabular\}\{(\w+)", text) == ["lllrrrr", "lllrrr", "llrrr"]
    assert r"ablated & LF{-}EM & seeds and rows & $-$30.0 & $-$39." in text


def test_further_files_stand_beside_dev_in_a_table_for_each_kind_of_run(report, tmp_path):
    def make(name, metrics, *counts):
        settings = {"variant": name.split(",")[0], "report.files": "test.json,other.json"}
        make_run(tmp_path / name, right=1, settings=settings)
        first = json.loads((tmp_path / name / "decoded" / "scores.json").read_text())["request"]
        for split, right in zip(("dev", "test.json", "other.json"), counts, strict=False):
            request = first if split == "dev" else first | {"file": split}
            rows = dict.fromkeys(metrics, [1.0] * right + [0.0] * (100 - right))
            scores = dict.fromkeys(metrics, right / 100)
            record = Decoded(request, 12, split, 100, split, 0, "", {}, scores, rows)
            write_decoded(tmp_path / name, record, [])

    make("default,seed=0", ["logical_form_accuracy", "bleu_4"], 50, 40, 20)
    make("default,seed=1", ["logical_form_accuracy", "bleu_4"], 50, 42)
    make("plain", ["logical_form_accuracy"], 45, 31, 25)
    make("splitter", ["bleu_4", "rouge_l"], 70, 60)
    lines, _ = report(tmp_path)
    assert lines[:3] == ["## LF accuracy", "", "| Run | Seeds | dev | test.json | other.json |"]
    assert lines[4:6] == [
        "| default | 2 | 50.0 ± 0.0 | 41.0 ± 1.4 | 20.0 (1 of 2) |",
        "| plain | 1 | 45.0 | 31.0 | 25.0 |",
    ]
    assert "| splitter | 1 | 70.0 / 70.0 | 60.0 / 60.0 |" in lines
    on_test = lines[lines.index("## Differences from default on test.json") :]
    assert cells(on_test[:5], "| plain | LF accuracy")[3] == "-10.0"


def test_what_a_test_cannot_show_is_said(report, tmp_path):
    make_run(tmp_path / "a", right=50, settings={"variant": "a"}, rows_validated=9, caveat="few")
    make_run(tmp_path / "b", right=50, settings={"variant": "b"})
    make_run(tmp_path / "c", right=70, settings={"variant": "c"}, rows_digest="other")
    lines, text = report(tmp_path)
    assert cells(lines, "| b | LF-EM")[2:] == ["rows only", "+0.0", "+0.0 to +0.0", "1.000"]
    for note in ("Train more seeds", "no test for c.", "checkpoint of a.", "comparable with a."):
        assert note in text


def test_runs_with_no_predictions_or_stale_ones_are_left_out(old, sweep, report, tmp_path):
    stale = {"request": {"last_step": 8}, "settings": {"variant": "default"}}
    make_run(tmp_path / "default,seed=3", right=1, **stale)
    lines, _ = report(sweep, old, tmp_path / "default,seed=3")
    assert "| default | dev | fast | 100 | 3 of 4 | 50.0 ± 1.0 | 25.0 ± 0.5 |" in lines
    assert "| base | n/a | n/a | n/a | 0 of 2 | n/a | n/a |" in lines
    assert "| base | dev | 2 | 50.0 ± 14.1 | 50.0 ± 14.1 |" in lines


def test_a_runs_name_stays_text(report, tmp_path):
    make_run(tmp_path / ODD_NAME, right=30, rows_validated=1)
    make_run(tmp_path / "plain", right=40, settings={"variant": "plain"})
    lines, page = report(tmp_path, name="report.html")
    assert r"## Differences from \<b\>50% \$x\_1\$ \| \& \\u001b" in lines
    assert "<b>" not in page and "\x1b" not in page + "".join(lines)
    latex = r"\textless{}b\textgreater{}50\% \$x\_1\$ \textbar{} \& \textbackslash{}u001b & dev"
    assert latex in html.unescape(page)
    assert "<h2>Validation loss</h2>" in page


def test_a_mistake_is_one_line(old, sweep, tmp_path, capsys):
    mistakes = {
        f"{tmp_path} holds no run": [tmp_path],
        "names no run; use one of ablated; default; erratic": [sweep, "--control=defualt"],
        "the control, base, has no predictions": [old, "--control=base"],
        "end --output in .html, .md or .tex": [sweep, f"--output={tmp_path / 'config.json'}"],
    }
    for cause, arguments in mistakes.items():
        assert main(["report", f"--output={tmp_path / 'report.md'}", *map(str, arguments)]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
    assert list(tmp_path.iterdir()) == []
