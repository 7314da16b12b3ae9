import json
import math

import pytest

from qdmr_jax import Parser
from qdmr_jax.models.loading import shipped_model
from qdmr_jax.training.config_loading import INCIDENTAL_KEYS, flatten, load_config


@pytest.mark.parametrize(("level", "config"), [("low", "break"), ("high", "break_high_level")])
def test_a_shipped_model_is_small_and_its_config_still_means_the_same_run(level, config):
    folder = shipped_model(level)
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 25_000_000
    stored = flatten(json.loads((folder / "model.json").read_bytes())["provenance"]["config"])
    named = flatten(load_config(f"{config}:shipped").to_dict())
    assert {key for key in stored if stored[key] != named[key]} <= INCIDENTAL_KEYS | {
        "data.extra",  # a file that the user must make
        "train.start_from",  # the model that tools/distil.py makes
        "eval.max_examples",  # tools/fit_reranker.py validated it instead
        "report.max_examples",  # what is parsed once the training has ended
    }


@pytest.mark.parametrize(
    ("level", "question", "expected"),
    [
        ("low", "How many cubes are red?", "cubes ;#1 that are red ;number of #2"),
        ("high", "Where was the director of Jaws born?", "director of Jaws ;where was #1 born"),
    ],
)
def test_a_shipped_model_parses_with_a_calibrated_confidence(bart_base, level, question, expected):
    result = Parser.load(level=level).parse(question)
    assert [step.text.lower() for step in result.steps] == expected.lower().split(" ;")
    stored = json.loads((shipped_model(level) / "model.json").read_bytes())["provenance"]
    fit, probability = stored["validation"], math.exp(result.log_prob)
    odds = math.exp(fit["calibration_intercept"])
    odds *= (probability / (1 - probability)) ** fit["calibration_slope"]
    odds /= (-result.log_prob) ** fit.get("calibration_tail", 0)
    assert result.confidence == pytest.approx(odds / (1 + odds), abs=1e-3)
    assert abs(fit["calibration_slope"] - 1) > 0.2  # so the curve is not the default one
