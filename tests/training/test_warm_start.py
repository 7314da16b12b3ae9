import contextlib
import json

import numpy as np
import pytest

from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model
from qdmr_jax.training import recipes
from qdmr_jax.training.config_loading import first_stage, load_config
from qdmr_jax.training.workdir import is_in_use, lock_workdir

pytestmark = pytest.mark.heavy

STANDSTILL = [
    "--config.train.max_steps=1",
    "--config.train.learning_rate=0",
    "--config.train.backbone_learning_rate=0",
    "--config.eval.max_examples=0",
]


def train_from(start, workdir, *flags):
    named = [f"--workdir={workdir}", f"--config.train.start_from={start}"]
    return main(["train", "--config=tiny", *named, *STANDSTILL, *flags])


def assert_same_weights(one, other):
    np.testing.assert_equal(dict(load_model(one).params), dict(load_model(other).params))


def test_a_run_begins_with_the_named_models_weights(tiny_workdir, tmp_path):
    assert train_from(tiny_workdir, tmp_path) == 0
    assert_same_weights(tmp_path, tiny_workdir)
    assert str(tiny_workdir.parent) not in (tmp_path / "model.json").read_text()


def test_a_named_config_is_trained_first_and_only_once(tmp_path, monkeypatch):
    brief = 'file["VARIANTS"]["brief"] = {"train.max_steps": 2, "eval.max_examples": 0}'
    source = f'from {recipes.__name__} import built_in\nfile = built_in("tiny")\n{brief}\n'
    (path := tmp_path / "short.py").write_text(source + 'get_config = file["get_config"]')
    monkeypatch.setitem(recipes.BUILT_IN, "short", path)
    assert train_from("short:brief", tmp_path, "--config.seed=3") == 0
    assert_same_weights(tmp_path, tmp_path / "start")
    assert json.loads((tmp_path / "start" / "config.json").read_bytes())["seed"] == 3
    logged = (tmp_path / "start" / "metrics.jsonl").read_text()
    assert train_from("short:brief", tmp_path, "--config.seed=3", "--config.train.max_steps=2") == 0
    assert (tmp_path / "start" / "metrics.jsonl").read_text() == logged


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.model.pointer=false", "set --config.model.pointer=True"),
        ("--config.data.fraction=0.6", "tokenizer was made from other rows"),
        ("--config.train.start_from=nowhere", "there is no folder nowhere"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(tiny_workdir, tmp_path, capsys, flag, message):
    assert train_from(tiny_workdir, tmp_path, flag) == 2
    assert message in capsys.readouterr().err.splitlines()[-1]


@pytest.mark.parametrize("variant", ["no_pointer", "bart"])
def test_the_first_stage_has_the_runs_model_and_rows_but_its_own_recipe(variant):
    rows = {"data.fraction": "0.5", "data.dir": "mine"}
    own = {"train.start_from": "break:first_stage", "model.dropout": "0"}
    stage = first_stage(load_config(f"break:lora+holdout+rebalanced+{variant}", rows | own))
    assert stage.to_dict() == load_config(f"break:first_stage+{variant}", rows).to_dict()


def test_a_run_is_in_use_during_its_first_stage(tmp_path):
    with contextlib.ExitStack() as held:
        lock_workdir(tmp_path / "start", held)
        assert is_in_use(tmp_path)
    assert not is_in_use(tmp_path)
