import json

from qdmr_jax import Parser
from qdmr_jax.inference.loading import shipped_model
from qdmr_jax.training.config_loading import flatten, load_config


def test_the_shipped_model_is_small_and_its_config_still_means_the_same_run():
    folder = shipped_model("low")
    assert sum(path.stat().st_size for path in folder.iterdir()) <= 25_000_000
    stored = flatten(json.loads((folder / "model.json").read_bytes())["provenance"]["config"])
    named = flatten(load_config("break:shipped").to_dict())
    assert {key for key in stored if stored[key] != named[key]} <= {"train.checkpoint_every"}


def test_the_shipped_model_parses(bart_base):
    result = Parser.load().parse("How many cubes are red?")
    assert str(result) == "return cubes ;return #1 that are red ;return number of #2"
