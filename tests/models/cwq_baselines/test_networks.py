"""The baselines with random weights: searching against teacher forcing, and against plain loops."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax

from qdmr_jax.layers.params import variables
from qdmr_jax.models.coarse2fine.network import SKETCH, Coarse2Fine, Filling
from qdmr_jax.models.cwq_shared.rows import TARGET, pack_examples
from qdmr_jax.models.cwq_shared.vocabulary import BOS, EOS, QUESTION
from qdmr_jax.models.pointer_network.splits import all_splits
from qdmr_jax.models.registry import family_of
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.training.config_loading import load_config

pytestmark = pytest.mark.heavy

QUERY = 'filter ( not { ?x ns:goat.name " baka " } ) ?x ns:goat.age ?num . limit 1'
KNOWN = CwqExample("", "which goat is old", "which goat # is old", "", QUERY)
ASKED = CwqExample("", "is Zed old Zed", "zed # is #entity# old", "", QUERY.replace("baka", "zed"))


@functools.cache
def model_of(name):
    config = load_config(f"cwq_{name}:tiny", {"model.dropout": "0", "model.min_word_count": "1"})
    model, random = family_of(config.task).untrained(config, [KNOWN]), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: model.random_params(0))
    params = {path: random.normal(0, 0.4, at.shape).astype("f") for path, at in shapes.items()}
    return dataclasses.replace(model, params=params)


def packed(model, *examples):
    encoded = list(map(model.encode, examples))
    return pack_examples([encoded], encoded[0], [56] * len(encoded[0]))


@functools.cache
def teacher_forced(name):
    """The log-probabilities of ASKED's tokens, where it shares a row with another example."""
    model = model_of(name)
    batch = packed(model, KNOWN, ASKED)
    found = jax.jit(model.NETWORK(model.config).apply)(variables(model.params), batch)
    if name == "coarse2fine":
        found = {key: found[key].log_prob(batch[key].columns["next"]) for key in found}
    else:
        found = {TARGET: found}
    return {key: np.asarray(found[key])[batch[key].tokens.owner == 1] for key in found}


def stepwise(model, network, tokens):
    apply = jax.jit(network(model.config).apply, static_argnames="method")
    context, state = apply(variables(model.params), packed(model, ASKED), method="start")
    for last, token in zip([BOS, *tokens], tokens, strict=False):
        last = np.full((1, 1), last, np.int32)
        log_probs, state = apply(variables(model.params), context, state, last, method="step")
        assert np.exp(log_probs).sum() <= 1 + 1e-5
        yield np.asarray(log_probs)[0, 0, token]


@pytest.mark.parametrize("name", ["seq2seq", "seq2tree", "pointer_generator", "pointer_network"])
def test_the_search_sees_what_training_does(name):
    model = model_of(name)
    found = list(stepwise(model, model.NETWORK, model.encode(ASKED)[TARGET]["next"]))
    np.testing.assert_allclose(found, teacher_forced(name)[TARGET], atol=1e-4)


def test_coarse2fine_searches_what_it_trains_on_and_is_sure_of_what_the_sketch_fixes():
    model, forced = model_of("coarse2fine"), teacher_forced("coarse2fine")
    example = model.encode(ASKED)
    coarse = list(stepwise(model, Coarse2Fine, example[SKETCH]["next"]))
    np.testing.assert_allclose(coarse, forced[SKETCH], atol=1e-4)
    is_slot = [token in ("?x", "?num", "zed", "1") for token in [*ASKED.lf.split(), "the end"]]
    fine = list(stepwise(model, Filling, example[TARGET]["next"]))
    np.testing.assert_allclose(fine, forced[TARGET] * is_slot, atol=1e-4)


def test_every_split_of_a_question_is_searched_and_nothing_else():
    settings = search_settings("paper", top_k=9, beams=(12, 12))
    (result,) = model_of("pointer_network").decoder("float32").parse_all(["a b"], settings)
    found = [result, *result.alternatives]
    expected = [" ".join(split.decomposition(["a", "b"])) for split in all_splits(2)]
    assert sorted(one.decomposition for one in found) == sorted(expected)
    assert sum(one.confidence for one in found) == pytest.approx(1, abs=1e-5)


class Plain:
    """A model's layers in NumPy, for one vector at a time."""

    def __init__(self, name):
        self.model = model_of(name)
        self.params, self.example = self.model.params, self.model.encode(ASKED)

    def linear(self, name, *parts):
        bias = self.params.get(f"{name}/bias", 0)
        return np.concatenate(parts) @ self.params[f"{name}/kernel"] + bias

    def lstm(self, name, state, inputs, more=0):
        gates = self.linear(f"{name}/project", inputs) + self.linear(f"{name}/recur", state[0])
        write, forget, candidate, show = np.split(gates + more, 4)
        cell = expit(forget) * state[1] + expit(write) * np.tanh(candidate)
        return np.array([expit(show) * np.tanh(cell), cell])

    def read(self, name, inputs):
        states = [np.zeros((2, self.model.config.width))]
        for one in inputs:
            states.append(self.lstm(name, states[-1], one))
        return np.array(states[1:])


def test_seq2tree_equals_writing_each_node_by_itself():
    plain = Plain("seq2tree")
    opens, closes = map(plain.model.words.index, plain.model.MARKS)
    question = plain.params["encoder/words/table"][plain.example[QUESTION]["ids"]]
    states, tokens = plain.read("encoder/lstm", question), iter(plain.example[TARGET]["next"])

    def node(start, last):
        state = start
        for token in tokens:
            parent = plain.linear("feed", start[0])
            state = plain.lstm("lstm", state, plain.params["words/table"][last], parent)
            context = softmax(states[:, 0] @ state[0]) @ states[:, 0]
            output = np.tanh(plain.linear("readout/mix", context, state[0]))
            yield log_softmax(plain.linear("readout/output", output))[token]
            if token in (closes, EOS):
                return
            if token == opens:
                yield from node(state, opens)
            last = closes if token == opens else token

    expected = list(node(states[-1], BOS))
    np.testing.assert_allclose(teacher_forced("seq2tree")[TARGET], expected, atol=1e-4)


def test_the_pointer_generator_equals_its_equations():
    plain, words = Plain("pointer_generator"), [*ASKED.question.lower().split(), "<eos>"]
    known = dict(zip(plain.model.words, plain.params["words/table"], strict=True))
    question = [known.get(word, known["<unk>"]) for word in words]
    ahead = plain.read("encoder/forward", question)
    back = plain.read("encoder/backward", question[::-1])[::-1]
    memory = np.hstack([ahead[:, 0], back[:, 0]])
    state = [plain.linear(f"reduce_{at}", ahead[-1, at], back[0, at]).clip(0) for at in (0, 1)]
    context, last, expected = np.zeros(memory.shape[1]), "<bos>", []
    for word in [*ASKED.lf.split(), "<eos>"]:
        inputs = plain.linear("feed", known.get(last, known["<unk>"]), context)
        state = plain.lstm("lstm", state, inputs)
        hidden = memory @ plain.params["attention/keys/kernel"]
        hidden += plain.linear("attention/query", *state)
        weights = softmax(np.tanh(hidden) @ plain.params["attention/vector"])
        context, last = weights @ memory, word
        written = softmax(plain.linear("output", plain.linear("mix", state[0], context)))
        (gate,) = expit(plain.linear("gate/linear", context, *state, inputs))
        generated = dict(zip(known, written, strict=True)).get(word, 0)
        expected.append(gate * generated + (1 - gate) * weights[np.array(words) == word].sum())
    found = teacher_forced("pointer_generator")[TARGET]
    np.testing.assert_allclose(found, np.log(expected), atol=1e-4)
