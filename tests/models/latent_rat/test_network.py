import dataclasses
import itertools

import jax
import numpy as np
import pytest
from bert_models import EXAMPLES, linear, packed, random_model
from scipy.special import log_softmax, softmax

from qdmr_jax import InputError
from qdmr_jax.backbones.bert_words import word_states
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.layers.params import variables
from qdmr_jax.models.latent_rat.family import LatentRatModel
from qdmr_jax.models.latent_rat.network import LatentRat
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.token_graph.building import token_graph
from qdmr_jax.training.config_loading import load_config


@pytest.fixture(scope="module")
def model():
    return random_model("break_latent_rat", **{"train.graph_share": "1"})


def applied(model, method, batch, *others):
    apply = jax.jit(lambda *given: LatentRat(model.config).apply(*given, *others, method=method))
    return np.array(apply(variables(model.params), batch), float)


def bert_states(model, examples):
    """Each example's word vectors, from a row of its own."""
    batch = packed([[one] for one in examples], width=96)
    found = applied(model, lambda network, batch: word_states(network.bert, batch), batch)
    return [row[: len(one["words"])] for row, one in zip(found, examples, strict=True)]


def relation(params, kind, difference):
    values = linear(params, f"{kind}_relation/first", difference)
    values = (values + params[f"{kind}_relation/first_bias"]).clip(0)
    for layer in ("second", "third"):
        values = linear(params, f"{kind}_relation/{layer}", values).clip(0)
    return values


def plain_layers(model, h):
    def own(layer, values):
        return linear(model.params, f"relation_aware/layer/{layer}", values)

    def norm(layer, values):
        scale, bias = (model.params[f"relation_aware/{layer}/{part}"] for part in ("scale", "bias"))
        return (values - values.mean(1)[:, None]) / values.std(1)[:, None] * scale + bias

    x, heads = h, model.config.heads
    for _ in range(model.config.layers):
        normed = norm("layer/before_attention", x)
        q, k, v = (
            own(f"attention/{part}", normed).reshape(len(h), heads, -1)
            for part in ("query", "key", "value")
        )
        attended = np.zeros_like(q)
        for i, head in itertools.product(range(len(h)), range(heads)):
            r_key, r_value = (relation(model.params, kind, h[i] - h) for kind in ("key", "value"))
            weights = softmax((k[:, head] + r_key) @ q[i, head] / q.shape[-1] ** 0.5)
            attended[i, head] = weights @ (v[:, head] + r_value)
        x = x + own("attention/output", attended.reshape(h.shape))
        x = x + own("contract", own("expand", norm("layer/before_feed_forward", x)).clip(0))
    return norm("norm", x)


def test_the_relation_aware_layers_are_those_of_a_plain_loop(model):
    encoded = [model.encode(example).sequences for example in EXAMPLES]
    batch = packed([encoded[:2], encoded[2:]])
    found = applied(model, "encode", batch)[batch["words"].owner >= 0]
    expected = [plain_layers(model, h) for h in bert_states(model, encoded)]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=2e-4)


def test_dropout_belongs_to_an_example_and_not_to_its_place(model):
    model = dataclasses.replace(model, config=dataclasses.replace(model.config, dropout=0.3))
    first, second = (model.encode(example).sequences for example in EXAMPLES[:2])
    batch = packed([[first], [second, first], [first]], keys=[[7], [8, 7], [90]])
    found, owner = applied(model, "encode", batch, True), batch["words"].owner
    alone, beside, other_key = (found[row][owner[row] == at] for row, at in enumerate([0, 1, 0]))
    np.testing.assert_allclose(alone, beside, atol=1e-4)
    assert abs(alone - other_key).max() > 0.1


def test_the_graph_loss_is_a_mean_over_pairs_and_classifiers_for_each_example(model):
    too_many_steps = Example("d", "cubes", Graph(("cubes", *["number of #1"] * 6)))
    encoded = list(map(model.encode, [*EXAMPLES, too_many_steps]))
    assert encoded[-1].graph is None
    losses = []
    states = bert_states(model, [one.graph.sequences for one in encoded[:-1]])
    for example, h in zip(EXAMPLES, states, strict=True):
        tags = token_graph(example.question, str(example.graph)).classes()
        for i, j, kind in itertools.product(range(len(h)), range(len(h)), ("key", "value")):
            related = relation(model.params, kind, h[i] - h[j])
            log_probs = log_softmax(linear(model.params, f"{kind}_classifier", related))
            losses.append(-log_probs[[None, *model.tags].index(tags.get((i, j)))])
    batches = model.batches(encoded, Plan(batch_size=4, seed=0, row_multiple=2))
    halves = [batches.at(0, share, 2).graphs for share in range(2)]
    whole = jax.tree.map(lambda *parts: np.concatenate(parts), *halves)
    assert applied(model, "graph_loss", whole) == pytest.approx(4 * np.mean(losses), rel=1e-4)
    assert model.batches(encoded[-1:], Plan(1, 0)).at(0).graphs is None


@pytest.mark.parametrize("is_gentle", [False, True])
def test_gentle_layers_start_small_and_learn_at_the_backbones_rate(is_gentle):
    config = load_config("break_latent_rat:tiny", {"train.gentle_layers": str(is_gentle)})
    model = LatentRatModel.untrained(config, EXAMPLES)
    params = model.initial_params(config)
    assert set(params["relation_aware/norm/scale"].tolist()) == {0.5 if is_gentle else 1}
    slow = {path for path in params if model.is_pretrained(path) and not path.startswith("bert/")}
    layer = {path for path in params if path.startswith("relation_aware/layer/")}
    assert layer and slow == (layer if is_gentle else set())


def test_heads_must_divide_the_width():
    with pytest.raises(InputError, match="heads is 5; it must divide the width, 64"):
        random_model("break_latent_rat", **{"model.heads": "5"})
