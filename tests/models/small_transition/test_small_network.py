import numpy as np
import pytest

from qdmr_jax.layers.params import variables
from qdmr_jax.models.registry import family_of
from qdmr_jax.models.transition.examples import FIRST_TOKEN_NODE, Widths, pack_batch
from qdmr_jax.storage.model_folder import WEIGHTS, read_weights, write_weights
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.training.config_loading import load_config

WORDS = "alpha bravo charlie delta echo foxtrot golf hotel india juliet"
EXAMPLE = Example("1", WORDS, Graph((WORDS,)))


@pytest.fixture(scope="module")
def config():
    return load_config("break_small:tiny")


@pytest.fixture(scope="module")
def model(config):
    return family_of(config.task).untrained(config, [EXAMPLE])


@pytest.mark.heavy
def test_before_any_training_it_goes_on_with_the_question(model, config):
    assert not model.uses_reference
    encoded = model.encode(EXAMPLE)
    tokens = encoded.question[1:-1]
    batch = pack_batch([[encoded._replace(own_tokens=[])]], Widths(12, 12, 10), tokens)
    params = variables(model.initial_params(config))
    nodes, _ = model.network.apply(params, batch, method="distributions")
    assert list(nodes[0, 1:10, FIRST_TOKEN_NODE:].argmax(axis=-1)) == list(range(1, 10))


def test_the_first_token_tells_the_level(model):
    def first(model, level):
        encoded = model.encode(Example("1", WORDS, EXAMPLE.graph, level))
        return model.tokenizer.id_to_token(encoded.question[0])

    assert [first(model, None), first(model, "high")] == ["[CLS]", "[MASK]"]
    assert first(model.at_level("high"), None) == "[MASK]"


def test_int8_weights_are_within_half_a_step_of_each_features_own_scale(tmp_path):
    random = np.random.default_rng(0)
    rows = random.normal(size=(64, 256)) * np.logspace(-2, 2, 64)[:, None]
    params = {"embedding": rows, "dense/kernel": rows.T, "dense/bias": rows[0]}
    write_weights(tmp_path, params, "int8")
    found, bound = read_weights(tmp_path), abs(rows).max(axis=1, keepdims=True) / 250
    assert found.keys() == params.keys()
    assert (abs(found["embedding"] - rows) <= bound).all()
    assert (abs(found["dense/kernel"].T - rows) <= bound).all()
    assert (tmp_path / WEIGHTS).stat().st_size < 2.1 * rows.size
