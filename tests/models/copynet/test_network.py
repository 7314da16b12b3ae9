import collections
import dataclasses

import jax
import numpy as np
import pytest
from bert_models import EXAMPLES, linear, packed, random_model
from scipy.special import expit, softmax

from qdmr_jax.layers.params import variables
from qdmr_jax.models.copynet import decoding
from qdmr_jax.models.copynet.network import CopyNet
from qdmr_jax.models.copynet.vocabulary import COPY, END, START, UNKNOWN
from qdmr_jax.search.settings import search_settings


@pytest.fixture(scope="module")
def model():
    return random_model("break_copynet")


@pytest.fixture(scope="module")
def states(model):
    """Each question's word vectors, from a row of its own."""
    encoded = list(map(model.encode, EXAMPLES))
    encode = jax.jit(lambda *given: CopyNet(model.config).apply(*given, method="encode"))
    found = np.array(encode(variables(model.params), packed([[one] for one in encoded])), float)
    return [row[: len(one["words"])] for row, one in zip(found, encoded, strict=True)]


def next_words(model, h, question, written):
    """The probability of each entry after `written`, by the equations, one position at a time."""
    params, size = model.params, model.vocabulary.size
    s, cell, copied = h[-1], 0, np.zeros(len(h))
    for y in (START, *written):
        a = softmax(h @ s) @ h
        held = copied * (np.array(question) == y)
        r = held @ h / (held.sum() or 1)
        x = linear(params, "cell/mix", np.r_[params["embedding"][y if y < size else COPY], a, r])
        gates = linear(params, "cell/lstm/project", x) + linear(params, "cell/lstm/recur", s)
        write, forget, candidate, show = np.split(gates, 4)
        cell = expit(forget) * cell + expit(write) * np.tanh(candidate)
        s = expit(show) * np.tanh(cell)
        scores = np.r_[linear(params, "generate", s), np.tanh(linear(params, "copy_key", h)) @ s]
        generated, copied = np.split(softmax(scores), [size])
    merged = collections.Counter(dict(enumerate(generated)))
    for entry, probability in zip(question, copied, strict=True):
        merged[entry] += probability
    return merged


def test_packed_log_probabilities_are_those_of_a_plain_loop(model, states):
    encoded = list(map(model.encode, EXAMPLES))
    targets = [entry for one in encoded for entry in one["target"]]
    assert UNKNOWN in targets and max(targets) >= model.vocabulary.size
    batch = packed([encoded[:2], encoded[2:], []])
    score = jax.jit(lambda *given: CopyNet(model.config).apply(*given, method="log_probs"))
    found, is_real = np.array(score(variables(model.params), batch)), batch["target"].owner >= 0
    expected = [
        np.log(next_words(model, h, one["words"], one["target"][:at])[entry])
        for h, one in zip(states, encoded, strict=True)
        for at, entry in enumerate(one["target"])
    ]
    np.testing.assert_allclose(found[is_real], expected, atol=2e-4)
    assert not found[~is_real].any()


def plain_beam(model, h, question, beams, limit):
    live, ended = [(0.0, ())], []
    for position in range(limit):
        extended = [
            (score + np.log(probability), (*path, entry))
            for score, path in live
            for entry, probability in next_words(model, h, question, path).items()
            if entry == END or (entry > END and position < limit - 1)
        ]
        kept = sorted(extended, reverse=True)[:beams]
        ended += [one for one in kept if one[1][-1] == END]
        live = [one for one in kept if one[1][-1] != END]
    return sorted(ended, reverse=True)


def test_the_search_is_a_plain_beam_over_merged_words(model, states, monkeypatch, each_backend):
    monkeypatch.setattr(decoding, "MAX_TOKENS", 5)
    monkeypatch.setattr(decoding, "_program", jax.jit(decoding._search, static_argnums=(0, 1, 2)))
    bias = model.params["generate/bias"].copy()
    bias[END + 1 :][[0, 1, 2]] = -50  # no separator and no reference, so every text is a graph
    bias[END] = -50
    assert model.words[:2] == ("#1", "#2")
    model = dataclasses.replace(model, params=model.params | {"generate/bias": bias})
    questions = [example.question for example in EXAMPLES]
    results = model.decoder("float32").parse_all(questions, search_settings("paper", top_k=3))
    for question, h, best in zip(questions, states, results, strict=True):
        expected = plain_beam(model, h, model.read(question).sequences["words"], 5, 5)[:3]
        for result, (score, path) in zip((best, *best.alternatives), expected, strict=True):
            assert str(result) == model.vocabulary.text(path[:-1], question)
            assert result.log_prob == pytest.approx(score, abs=1e-3)
