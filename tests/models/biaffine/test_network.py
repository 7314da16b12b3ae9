import dataclasses
import itertools

import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax

from qdmr_jax.backbones.bert_words import word_states
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.layers.params import variables
from qdmr_jax.models.biaffine.decoding import _score_pairs
from qdmr_jax.models.biaffine.family import BiaffineModel
from qdmr_jax.models.biaffine.network import Biaffine
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.training.config_loading import load_config

EXAMPLES = [
    Example("1", "How many hens?", Graph.from_text("hens;number of #1")),
    Example("2", "the old red hen", Graph.from_text("old hen;#1 that is red")),
    Example("3", "age of a big red cat", Graph.from_text("big red cat;age of #1")),
]


@pytest.fixture(scope="module")
def model():
    config = load_config("break_biaffine:tiny", {"model.head_layers": "2", "model.head_width": "8"})
    model = BiaffineModel.untrained(config, EXAMPLES)
    rng, shapes = np.random.default_rng(0), jax.eval_shape(lambda: model.random_params(0))
    params = {
        path: rng.normal(0, 0.3, like.shape).astype("float32") for path, like in shapes.items()
    }
    return dataclasses.replace(model, params=params)


@pytest.fixture(scope="module")
def rows(model):
    encoded = list(map(model.encode, EXAMPLES))
    return {name: pack_sequences([[each[name]] for each in encoded], 96) for name in encoded[0]}


@pytest.fixture(scope="module")
def by_loop(model, rows):
    """Each example's edge logits, and log-probabilities of classes."""
    params, found = model.params, []
    read = jax.jit(
        lambda: Biaffine(model.config).apply(
            variables(params), method=lambda self: word_states(self.bert, rows)
        )
    )
    for example, states in zip(EXAMPLES, np.array(read()), strict=True):
        tags = model.encode(example)["words"]
        p, q, f, g = roles = [[] for _ in range(4)]
        for (role, vectors), (i, tag) in itertools.product(enumerate(roles), enumerate(tags)):
            x = np.concatenate([states[i], params["pos"][tag]]).astype(float)
            for layer in (f"role_{role}/Dense_0", f"role_{role}/Dense_1"):
                x = x @ params[f"{layer}/kernel"] + params[f"{layer}/bias"]
                x = np.where(x > 0, x, np.expm1(x))
            vectors.append(x)
        by_class = np.split(params["tag/kernel"], len(model.classes), axis=1)
        edges, classes = {}, {}
        for i, j in itertools.product(range(len(tags)), repeat=2):
            edges[i, j] = [*p[i], 1] @ params["edge/kernel"] @ [*q[j], 1] + params["edge_bias"][0]
            classes[i, j] = log_softmax([f[i] @ u @ g[j] for u in by_class])
        found.append((edges, classes))
    return found


def test_the_scores_equal_a_loop_over_pairs(model, rows, by_loop):
    logits, log_probs = map(
        np.array, jax.jit(Biaffine(model.config).apply)(variables(model.params), rows)
    )
    for row, (edges, classes) in enumerate(by_loop):
        at = (row, *zip(*edges, strict=True))
        np.testing.assert_allclose(logits[at], list(edges.values()), atol=1e-3)
        np.testing.assert_allclose(log_probs[at], list(classes.values()), atol=1e-3)


def test_scaled_scores_divide_both_matrices_by_the_root_of_the_width(model, rows):
    scaled = Biaffine(dataclasses.replace(model.config, scaled_scores=True))
    larger = {path: model.params[path] * 8**0.5 for path in ("edge/kernel", "tag/kernel")}
    found = jax.jit(scaled.apply)(variables(model.params | larger), rows)
    expected = jax.jit(Biaffine(model.config).apply)(variables(model.params), rows)
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-3)


def test_the_edge_bonus_raises_a_parsers_edge_scores_and_nothing_else(model, rows):
    eager = dataclasses.replace(model, config=dataclasses.replace(model.config, edge_bonus=1.5))
    score = jax.jit(_score_pairs, static_argnums=0)
    (plain, *tags), (raised, *same) = (score(m.config, m.params, rows) for m in (model, eager))
    np.testing.assert_allclose(raised, plain + 1.5, atol=1e-3)
    np.testing.assert_allclose(same, tags, atol=1e-5)


def test_the_loss_of_packed_rows_is_divided_by_the_whole_batchs_edges(model, by_loop):
    encoded, total, count = list(map(model.encode, EXAMPLES)), 0, 0
    for example, (edges, classes) in zip(encoded, by_loop, strict=True):
        pairs = zip(example["sources"], example["targets"], strict=True)
        gold = dict(zip(pairs, example["classes"], strict=True))
        total -= sum(np.log(expit(x if pair in gold else -x)) for pair, x in edges.items())
        total -= sum(classes[pair][tag] for pair, tag in gold.items())
        count += len(gold)
    batches = model.batches(encoded, Plan(3, seed=0, row_multiple=2))
    loss = jax.jit(lambda params, batch: model.summed_loss(params, batch, None))
    assert batches.at(0)["words"].owner.max() == 1  # two examples share a row
    shares = [loss(model.params, batches.at(0, share, 2)) for share in range(2)]
    assert sum(shares) / 3 == pytest.approx(total / count, rel=1e-4)


def test_a_role_drops_the_same_features_at_every_position(model, rows):
    network = Biaffine(dataclasses.replace(model.config, dropout=0.1))
    keys = np.arange(3, dtype=np.uint32)[:, None].repeat(96, axis=1)
    noisy = rows | {"words": rows["words"]._replace(dropout_key=keys)}
    roles = jax.jit(lambda: network.apply(variables(model.params), noisy, True, method="roles"))()
    is_dropped = np.array(roles)[:, :, :25] == 0
    assert (is_dropped == is_dropped[:, :, :1]).all()
    assert 0.15 < is_dropped.mean() < 0.45
    assert len(np.unique(is_dropped[:, :, 0].reshape(12, -1), axis=0)) > 8


def test_a_short_marker_is_one_piece_and_the_graphs_tokens_stay(model):
    short = dataclasses.replace(model, config=dataclasses.replace(model.config, short_markers=True))
    usual, request = model.read("old hen"), short.read("old hen")
    assert request.tokens == usual.tokens
    for word in (3, *range(14, 24)):  # counted from 1
        assert request.sequences["piece_words"].count(word) == 1
        assert usual.sequences["piece_words"].count(word) > 1
