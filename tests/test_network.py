import runpy
import sys
from pathlib import Path

import jax
import pytest

from qdmr_jax import InputError, Network, Parser

EXAMPLE = Path(__file__).parents[1] / "examples" / "own_training_step.py"
PAIRS = [
    ("How many goats are white?", "return goats ;return #1 that are white ;return number of #2"),
    ("When was it opened?", ["it", "created_at of #1"]),
]


@pytest.fixture(scope="module")
def network(tiny_workdir):
    return Network.load(tiny_workdir, precision="float32")


def test_the_examples_step_lowers_the_loss(tiny_workdir, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["example", str(tiny_workdir)])
    names = runpy.run_path(str(EXAMPLE))
    after, _ = names["loss_and_gradients"](names["params"], names["network"].frozen, names["batch"])
    assert after < names["loss"]


def test_the_module_and_the_loss_agree_with_the_parsers_scores(network, tiny_parser):
    @jax.jit
    def both(params, batch):
        log_probs = network.module.apply(network.variables(params, {}), batch)
        return (log_probs * (batch.weight > 0)).sum(), network.loss(params, {}, batch)

    total, loss = both(network.params, network.batch(PAIRS))
    scores = [tiny_parser.score(*pair) for pair in PAIRS]
    assert total == pytest.approx(sum(score.log_prob for score in scores), rel=1e-3)
    per_action = [-score.log_prob / len(score.steps) for score in scores]
    assert loss == pytest.approx(sum(per_action) / 2, rel=1e-3)


def test_batches_have_one_shape(network):
    batches = list(network.batches(PAIRS * 3, batch_size=2, steps=7))
    assert len(batches) == 7 and len({batch.target.shape for batch in batches}) == 1


def test_saved_parameters_open_as_a_model(network, tmp_path):
    params = network.params | {"node_bias": network.params["node_bias"] + 1}
    network.save(params, tmp_path / "mine")
    assert (Network.load(tmp_path / "mine").params["node_bias"] == params["node_bias"]).all()
    Parser.load(tmp_path / "mine")
    with pytest.raises(InputError, match="do not fit"):
        network.save({}, tmp_path / "other")


@pytest.mark.parametrize(
    ("pairs", "error", "message"),
    [
        ([], InputError, "no pairs"),
        (PAIRS[0], TypeError, "a list of"),
        ([PAIRS[0], ("Who?", "return #2")], InputError, "pair 2: step 1 refers to #2"),
        ([(" ", "return it")], InputError, "pair 1: the question is empty"),
    ],
)
def test_a_bad_pair_is_named(network, pairs, error, message):
    with pytest.raises(error, match=message):
        network.batch(pairs)
