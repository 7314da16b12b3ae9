import html
import re

import pytest
from training.toy import train_toy

from qdmr_jax.cli.main import main

ODD_NAME = "<b>50% $x_1$ | & \x1b"


def report(capsys, folder, *workdirs):
    assert main(["report", *map(str, workdirs), f"--output={folder / 'report.html'}"]) == 0
    return capsys.readouterr().out.splitlines(), (folder / "report.html").read_text()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    train_toy(folder / "base,seed=0", {"seed": 0}, scores=[0.1, 0.4, 0.2])
    train_toy(folder / "base,seed=1", {"seed": 1}, scores=[0.1, 0.2, 0.6])
    train_toy(folder / ODD_NAME, {"model.pointer": False}, scores=[0.3, 0.1, 0.1])
    return folder


def test_seeds_are_averaged_at_their_best_checkpoints(runs, tmp_path, capsys):
    table, page = report(capsys, tmp_path, runs)
    assert table[-1] == "| base | dev | 2 | 50.0 ± 14.1 | 50.0 ± 14.1 |"
    assert r"base & dev & 2 & 50.0 $\pm$ 14.1 & 50.0 $\pm$ 14.1 \\" in html.unescape(page)
    assert "<th>model.pointer</th>" in page
    assert page.count("<svg") == 3
    assert not re.search(r"""(src|href)=["'](?!#)""", page)


def test_a_runs_name_stays_text(runs, tmp_path, capsys):
    table, page = report(capsys, tmp_path, runs / ODD_NAME)
    assert table[-1].startswith(r"| \<b\>50% \$x\_1\$ \| \& \\u001b | dev | 1 | 70.0 | 30.0")
    assert "<b>" not in page and "\x1b" not in page
    latex = r"\textless{}b\textgreater{}50\% \$x\_1\$ \textbar{} \& \textbackslash{}u001b & dev"
    assert latex in html.unescape(page)


def test_an_unfinished_run_is_counted_but_not_averaged(runs, tmp_path, capsys):
    def crash(step, _):
        if step == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path / "base,seed=2", {"seed": 2}, scores=[0.0], tamper=crash)
    table, _ = report(capsys, tmp_path, runs, tmp_path / "base,seed=2")
    assert table[-1] == "| base | dev | 2 of 3 | 50.0 ± 14.1 | 50.0 ± 14.1 |"


def test_a_folder_without_runs_is_named(tmp_path, capsys):
    assert main(["report", str(tmp_path), f"--output={tmp_path / 'report.html'}"]) == 2
    assert f"{tmp_path} holds no run" in capsys.readouterr().err
