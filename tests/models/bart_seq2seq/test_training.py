from pathlib import Path

import pytest

from qdmr_jax import InputError, Parser
from qdmr_jax.cli.main import main
from qdmr_jax.io.tables import read_rows
from qdmr_jax.training.configs import tiny_config


def test_plain_bart_trains_exports_and_recalls_its_examples(trained, tmp_path, capsys):
    workdir, folder = trained("tiny:bart"), tmp_path / "model"
    assert main(["export", str(workdir), f"--output={folder}"]) == 0
    parser, rows = Parser.load(folder, precision="float32"), Path(tiny_config().data.dir)
    rows = list(read_rows(rows / "train.csv", []))
    results = parser.parse_batch([row.question_text for row in rows], "flat")
    assert [str(result) for result in results] == [row.decomposition for row in rows]

    with pytest.raises(InputError, match="takes no prefix"):
        parser.parse("Which goats are brown?", prefix="return goats")
    assert main(["explain", "Who?", f"--model={folder}", f"--output={tmp_path / 'a.html'}"]) == 2
    assert "plain BART" in capsys.readouterr().err.splitlines()[-1]
