import dataclasses
import runpy
from pathlib import Path

import numpy as np
import pytest

from qdmr_jax.models.loading import load_model, shipped_model

TOOL = Path(__file__).parents[1] / "tools" / "average_models.py"


def average(monkeypatch, *models, output):
    monkeypatch.setattr("sys.argv", [str(TOOL), *map(str, models), f"--output={output}"])
    runpy.run_path(str(TOOL), run_name="__main__")


def test_the_weights_are_the_mean_and_no_score_is_kept(tiny_workdir, tmp_path, monkeypatch):
    model = load_model(tiny_workdir)
    tripled = {name: 3 * np.asarray(value) for name, value in model.params.items()}
    dataclasses.replace(model, params=tripled).save(tmp_path / "later")
    average(monkeypatch, tiny_workdir, tmp_path / "later", output=tmp_path / "mean")
    mean = load_model(tmp_path / "mean")
    for name, value in model.params.items():
        np.testing.assert_allclose(mean.params[name], 2 * np.asarray(value), rtol=1e-6)
    assert model.provenance["validation"]
    assert not mean.provenance["validation"]


def test_unlike_models_are_refused(tiny_workdir, tmp_path, monkeypatch, capsys):
    with pytest.raises(SystemExit):
        average(monkeypatch, tiny_workdir, shipped_model("low", "small"), output=tmp_path / "mean")
    assert "differ in their architecture" in capsys.readouterr().err
    assert not (tmp_path / "mean").exists()
