"""Exactness in float32, with random weights everywhere so that no part can hide behind a zero."""

import dataclasses

import jax
import numpy as np
import pytest
from flax import traverse_util
from teacher_forcing import batch_of, log_probs_of, teacher_forced

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.tokenizer import learn_tokenizer
from qdmr_jax.layers.params import variables
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.equations import summed_loss
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.models.transition.symbols import FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

pytestmark = pytest.mark.heavy

LONG = (
    "How many more red cubes than small blue spheres are left of the big cylinder?",
    Graph.from_text(
        "cubes ;#1 that are red ;spheres ;#3 that are small and blue ;number of #2 ;number of #4"
        " ;difference of #5, #6 in tons"
    ),
)
SHORT = ("Which cubes are red?", Graph.from_text("cubes ;#1 that are red"))
VARIANTS = {
    "default": {},
    "literal+no_pointer": {"interaction": "literal", "pointer": False},
    "no_interaction+full_vocabulary+lora": {"interaction": "none", "lora_rank": 2},
}


@pytest.fixture(scope="module", params=VARIANTS)
def model(request):
    tokenizer = learn_tokenizer(" ".join([asked, *graph.steps]) for asked, graph in (LONG, SHORT))
    bart = BartConfig(tokenizer.get_vocab_size(), 16, 1, 2, 2, 2, 24, 24)
    config = ModelConfig(bart, dropout=0.2, **VARIANTS[request.param])
    lexicon = None if "full_vocabulary" in request.param else ("that", "are", "number", "of")
    model = TransitionModel(config, None, tokenizer, lexicon)
    shapes = jax.eval_shape(Decider(config).init, jax.random.key(0), batch_of(model, [[SHORT]]))
    random = np.random.default_rng(0)
    params = {
        path: random.normal(path.endswith("scale"), 0.3, shape.shape).astype(np.float32)
        for path, shape in traverse_util.flatten_dict(shapes["params"], sep="/").items()
    }
    return dataclasses.replace(model, params=params)


def test_no_position_sees_a_later_one(model):
    batch = batch_of(model, [[LONG]])
    plain = log_probs_of(model.network, model.params, batch)[0]
    for last_kept in (0, 3, 9, 20):
        ids, step = batch.graph.ids.copy(), batch.step.copy()
        ids[0, last_kept + 1 :], step[0, last_kept + 1 :] = FIRST_TOKEN + 7, 0
        changed = batch._replace(graph=batch.graph._replace(ids=ids), step=step)
        scores = log_probs_of(model.network, model.params, changed)[0]
        np.testing.assert_array_equal(scores[: last_kept + 1], plain[: last_kept + 1])
        assert scores[last_kept + 1] != plain[last_kept + 1]


@pytest.mark.usefixtures("each_backend")
def test_cached_decoding_gives_the_teacher_forced_scores(model):
    decoder = model.decoder("float32")
    request = decoder.request(*LONG, may_continue=False)
    (path,) = decoder.search_one(request, search_settings("greedy")).paths
    assert decoder.codec.decode_graph(path.symbols) == LONG[1]
    expected = teacher_forced(model, *LONG)
    np.testing.assert_allclose(np.diff(path.scores, prepend=0), expected, atol=1e-4)


def test_padding_and_neighbours_change_no_score_and_no_dropout_mask(model):
    def last_example(rows, widths, keys):
        batch = batch_of(model, rows, widths, keys)
        scores = log_probs_of(model.network, model.params, batch, train=True)
        return scores[-1][batch.graph.owner[-1] == len(rows[-1]) - 1]

    alone = last_example([[LONG]], (64, 64, 320), [[7]])
    packed = last_example([[LONG], [SHORT, LONG]], (56, 72, 448), [[1], [2, 7]])
    np.testing.assert_allclose(packed, alone, atol=1e-4)
    assert np.abs(alone - last_example([[LONG]], (64, 64, 320), [[8]])).max() > 0.01


def test_the_next_symbols_probabilities_sum_to_one(model):
    batch = batch_of(model, [[LONG]])
    position = np.flatnonzero(batch.graph.ids[0] == NEXT_STEP)[2] + 1  # in step 3
    tokens = (batch.vocabulary_owner != -1).sum() or model.config.bart.vocab_size
    options = [(0, 0), (1, 1), (2, FIRST_REFERENCE), (2, FIRST_REFERENCE + 1)]
    total = 0
    for node, symbol in options + [(3 + column, FIRST_TOKEN) for column in range(tokens)]:
        targets = {"target": batch.target * 0 + symbol, "target_node": batch.target * 0 + node}
        scores = log_probs_of(model.network, model.params, batch._replace(**targets))
        total += np.exp(np.asarray(scores)[0, position])
    assert total == pytest.approx(1, abs=1e-4)


def test_the_loss_is_per_action(model):
    batch = batch_of(model, [[SHORT, LONG]])
    loss = summed_loss(log_probs_of(model.network, model.params, batch), batch.weight)
    expected = -teacher_forced(model, *SHORT).sum() / 2 - teacher_forced(model, *LONG).sum() / 7
    assert loss == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("model", ["default"], indirect=True)
def test_the_pointer_scores_each_earlier_steps_mean_state(model):
    batch = batch_of(model, [[SHORT, LONG]])

    @jax.jit
    def intermediates(params):
        capture = {"capture_intermediates": True, "mutable": "intermediates"}
        return Decider(model.config).apply(variables(params), batch, **capture)[1]

    sown = jax.device_get(intermediates(model.params))["intermediates"]
    own = batch.graph.owner[0] == 1
    states = sown["bart"]["decoder_1"]["__call__"][0][0][0, own]
    final, edges = sown["interaction"]["__call__"][0][0, own], sown["edges"][0][0, own]
    step, is_word = batch.step[0, own], batch.graph.ids[0, own] != NEXT_STEP
    bilinear = model.params["bilinear/kernel"] * 4 / 16
    for t in np.flatnonzero(step > 0):
        means = np.stack([states[(step == j) & is_word].mean(axis=0) for j in range(step[t])])
        expected = jax.nn.log_softmax(means @ (final[t] @ bilinear))
        np.testing.assert_allclose(edges[t, : step[t]], expected, atol=1e-4)
