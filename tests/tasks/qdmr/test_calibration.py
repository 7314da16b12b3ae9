import dataclasses
import math
import shutil

import numpy as np
import pytest

from qdmr_jax import Parser
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.loading import load_model
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.training.configs import tiny_config
from qdmr_jax.training.experiment import Experiment


@pytest.mark.parametrize("log_prob", [0.0, 1e-6, -1e-3, -0.7, -30.0, -5000.0])
def test_with_no_fit_the_confidence_is_the_models_probability(log_prob):
    assert Calibration.from_scores({}).confidence(log_prob) == pytest.approx(
        min(1, math.exp(log_prob)), rel=1e-6
    )


def test_a_fit_finds_the_line_behind_the_rows_that_have_weight():
    random = np.random.default_rng(0)
    probability = random.uniform(0.001, 0.999, 40_000)
    chance = 1 / (1 + np.exp(-1) * (probability / (1 - probability)) ** -0.5)
    counts = np.arange(len(chance)) % 2
    is_right = counts * (random.random(len(chance)) < chance)
    fitted = Calibration.fit(np.log(probability), is_right, counts)
    found = [fitted.confidence(math.log(value)) for value in probability[:200]]
    assert found == pytest.approx(chance[:200], abs=0.015)
    assert fitted.confidence(-1, omits=True) < fitted.confidence(-1) - 0.1


@pytest.mark.parametrize(
    "is_right", [[0] * 100, [1] * 100, [0] * 50 + [1] * 50, [1] * 50 + [0] * 50]
)
def test_lopsided_verdicts_give_no_certainty_and_keep_the_order(is_right):
    log_probs = np.linspace(-3, -0.1, 100)
    fitted = Calibration.fit(log_probs, np.array(is_right), np.ones(100))
    confidences = [fitted.confidence(log_prob) for log_prob in log_probs]
    assert confidences == sorted(confidences) and 0 < confidences[0] <= confidences[-1] < 1
    assert np.mean(confidences) == pytest.approx(np.mean(is_right), abs=0.02)


def test_validation_calibrates_a_model_and_its_export(tiny_workdir, tmp_path):
    """The model knows these questions by heart, but a quarter of their golds are changed."""
    config, model = tiny_config(), load_model(tiny_workdir)
    data = shutil.copytree(config.data.dir, tmp_path / "data")
    rows = list(read_rows(data / "train.csv", [])) * 4
    lines = [
        f'{at},"{row.question_text}","{row.decomposition if at >= 32 else "return nothing"}"'
        for at, row in enumerate(rows)
    ]
    (data / "dev.csv").write_text("\n".join(["id,question,decomposition", *lines]))
    config.data.dir = str(data)
    scores = Experiment(config).validate(model.params)
    assert scores["logical_form_em"] == 0.75
    dataclasses.replace(model, provenance={"validation": scores}).save(tmp_path / "model")
    parser = Parser.load(tmp_path / "model", precision="float32")
    results = parser.parse_batch([row.question_text for row in rows[:32]], "greedy")
    assert [result.confidence for result in results] == pytest.approx([0.75] * 32, abs=0.01)
