"""What every model family must do. A new family is tested once a config of it has `tiny`."""

import functools
import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from training.toy import final_bits, losses

from qdmr_jax import InputError, Parser
from qdmr_jax.cli.main import main
from qdmr_jax.models import registry
from qdmr_jax.models.loading import load_model
from qdmr_jax.storage.progress import checkpoint_folder, saved_steps
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.metrics_log import read_metrics
from qdmr_jax.training.recipes import BUILT_IN

EXAMPLE = Path(__file__).parents[2] / "examples" / "gru_family.py"


@functools.cache
def specs():
    """A small config of each kind."""
    found = [str(EXAMPLE), "tiny", "tiny:bart", *(f"{name}:tiny" for name in BUILT_IN)]
    found.append("cwq_hsp:tiny+pretrained")
    return {load_config(spec).task: spec for spec in reversed(found)}


@pytest.fixture(scope="module", params=[*registry.BUILT_IN, "gru"])
def spec(request):
    return specs()[request.param]


@pytest.fixture(scope="module")
def task(spec):
    config = load_config(spec)
    family = registry.family_of(config.task)
    return family.TASK(config, family.written(config))


@pytest.fixture(scope="module")
def exported(spec, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "model"
    assert main(["export", str(trained(spec)), f"--output={folder}"]) == 0
    return folder


@pytest.fixture(scope="module")
def parser(exported):
    return Parser.load(exported, precision="float32")


def test_a_run_killed_before_its_last_save_resumes_to_the_same_weights(spec, trained, tmp_path):
    calm = trained(spec)
    killed = shutil.copytree(calm, tmp_path / "run")
    shutil.rmtree(checkpoint_folder(killed, saved_steps(killed)[-1]))
    assert saved_steps(killed)
    assert main(["train", f"--config={spec}", f"--workdir={killed}"]) == 0
    assert losses(killed) == losses(calm)
    assert final_bits(killed) == final_bits(calm)


def test_a_run_logs_its_validation_loss_and_ends_by_decoding(spec, trained, task):
    assert 0 <= read_metrics(trained(spec))[-1]["validation_loss"] < np.inf
    decoded = json.loads((trained(spec) / "decoded" / "scores.json").read_bytes())
    assert decoded["rows"] == len(task.report_split.rows)
    assert task.selection_metric in decoded["scores"]


def test_an_export_has_the_workdirs_weights_and_the_familys_shapes(spec, trained, exported):
    model = load_model(exported)
    np.testing.assert_equal(model.params, dict(load_model(trained(spec)).params))
    shapes = jax.eval_shape(lambda: model.random_params(0))
    assert {path: value.shape for path, value in model.all_params()} == {
        path: value.shape for path, value in shapes.items()
    }


def test_the_training_rows_are_learnt(task, parser):
    results = parser.parse_batch([row.question for row in task.training], "greedy")
    judged = np.array(list(map(task.judge, results, task.training)))
    task.validation, task.weights = task.training, np.ones(len(judged))
    assert task.summarise(judged)[task.selection_metric] >= 0.9


def test_each_question_keeps_its_row(task, parser):
    first, last = task.training[0].question, task.training[-1].question
    asked = [first, "", last, "goat " * 400, "caf\udce9", first]
    results = parser.parse_batch(asked, "greedy")
    assert [bool(result.error) for result in results] == [False, True, False, True, True, False]
    assert [results[at].question_text for at in (0, 2, 5)] == [first, last, first]
    assert str(results[0]) == str(results[5]) == str(parser.parse_batch([first] * 4, "greedy")[0])
    assert results[0].log_prob <= 0 < results[0].confidence <= 1
    assert json.loads(json.dumps(results[0].to_dict())) == results[0].to_dict()
    with pytest.raises(InputError, match="top-k"):
        parser.parse(first, "greedy", top_k=2)


def test_the_example_is_short_and_a_kind_cannot_be_taken_twice():
    assert len(EXAMPLE.read_text().splitlines()) < 150
    with pytest.raises(InputError, match="built in"):
        registry.register(registry.family_of("hsp"))
    with pytest.raises(InputError, match="no model family 'absent'"):
        registry.family_of("absent")
