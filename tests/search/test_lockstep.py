"""The search against enumeration and against a beam search in plain Python, on a toy model."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qdmr_jax.search.lockstep import Lockstep, lockstep_search
from qdmr_jax.search.nested import write_slots
from qdmr_jax.search.recurrent import recurrent_search

START, END, TOKENS, QUESTIONS = 1, 0, 4, 12
# log P(next | question, the two tokens before)
MODEL = np.asarray(
    jax.nn.log_softmax(np.random.default_rng(0).normal(0, 1.5, (QUESTIONS, *[TOKENS] * 3)))
)


def run(search, wanted, is_real=(True,) * QUESTIONS):
    def step(cache, rows):
        # The token before the last comes from the cache, so a wrong history gives a wrong score.
        before = jnp.where(rows.position > 0, cache[rows.history[..., rows.position - 1]], 0)
        log_probs = jnp.asarray(MODEL)[jnp.arange(QUESTIONS)[:, None], before, rows.token]
        return log_probs, write_slots(cache, rows.token.ravel(), rows.first_slot)

    cache = jnp.zeros(QUESTIONS * search.beams * search.limit, jnp.int32)
    finished = jax.device_get(lockstep_search(step, cache, jnp.array(is_real), wanted, search))
    return [
        [tuple(row[: row.index(END) + 1]) for row in tokens[rank > -np.inf][:wanted].tolist()]
        for rank, tokens in zip(finished.rank, finished.tokens, strict=True)
    ], finished.log_prob


def log_prob(model, tokens):
    padded = (0, START, *tokens)
    return sum(model[padded[at : at + 3]] for at in range(len(tokens)))


def plain_search(model, search, wanted):
    def rank(tokens):
        return log_prob(model, tokens) / ((5 + len(tokens)) / 6) ** search.length_penalty

    beam, finished = [()], []
    while beam and (len(finished) < wanted or rank(beam[0]) > rank(finished[wanted - 1])):
        allowed = range(TOKENS) if len(beam[0]) < search.limit - 1 else [END]
        longer = [(*tokens, token) for tokens in beam for token in allowed]
        kept = sorted(longer, key=rank, reverse=True)[: search.beams]
        beam = [tokens for tokens in kept if tokens[-1] != END]
        finished = sorted(finished + [t for t in kept if t[-1] == END], key=rank, reverse=True)
    return finished[:wanted]


def test_a_wide_beam_equals_enumeration():
    found, scores = run(Lockstep(36, 4, START, END), wanted=5)
    starts = [s for length in range(4) for s in itertools.product(range(1, TOKENS), repeat=length)]
    for model, sequences, best_scores in zip(MODEL, found, scores, strict=True):
        every = sorted(((log_prob(model, (*s, END)), (*s, END)) for s in starts), reverse=True)
        assert sequences == [tokens for _, tokens in every[:5]]
        np.testing.assert_allclose(best_scores[:5], [score for score, _ in every[:5]], atol=1e-5)


@pytest.mark.parametrize(("beams", "wanted", "penalty"), [(1, 1, 0), (3, 1, 0.6), (3, 3, 2)])
def test_a_narrow_beam_equals_the_plain_search(beams, wanted, penalty):
    search = Lockstep(beams, 7, START, END, penalty)
    expected = [plain_search(model, search, wanted) for model in MODEL]
    assert run(search, wanted, [False] + [True] * (QUESTIONS - 1))[0] == [[], *expected[1:]]


def test_a_recurrent_state_follows_its_hypothesis():
    def step(before, token):
        return jnp.asarray(MODEL)[jnp.arange(QUESTIONS)[:, None], before, token], token

    search, start = Lockstep(3, 7, START, END), jnp.zeros((QUESTIONS, 1), jnp.int32)
    finished = recurrent_search(step, start, jnp.ones(QUESTIONS, bool), 3, search)
    for model, found in zip(MODEL, finished.tokens.tolist(), strict=True):
        assert [tuple(row[: row.index(END) + 1]) for row in found] == plain_search(model, search, 3)
