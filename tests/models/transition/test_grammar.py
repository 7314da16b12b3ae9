import numpy as np
import pytest

from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.transition.examples import FIRST_TOKEN_NODE
from qdmr_jax.models.transition.grammar import CLOSE, FREE, Grammar, next_log_probs
from qdmr_jax.models.transition.symbols import END, FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP
from qdmr_jax.models.transition.vocabulary import UNREACHABLE, WORD_START, Trie
from qdmr_jax.search.nested import Rows

# The words "cube", "cubes" and "cylinder", as " cube" + "s" and " cyl" + "inder".
CUBE, S, CYL, INDER, GLUED = range(FIRST_TOKEN, FIRST_TOKEN + 5)
TRIE = Trie(
    token=np.array([[10, 11, 12, 13, 14]]),
    parent=np.array([[WORD_START, 0, WORD_START, 2, UNREACHABLE]]),
    ends_word=np.array([[True, True, False, True, True]]),
    in_softmax=np.ones((1, 5), bool),
)
FIRST, SECOND = FIRST_REFERENCE, FIRST_REFERENCE + 1


def choices(symbol, step, forced=FREE):
    zero = np.zeros(1, int)
    rows = Rows(zero, zero + symbol, zero, zero + step, None, None, None)
    edges = np.full((1, MAX_STEPS), -9.0)
    edges[0, :2] = -2, -0.25
    nodes = -np.arange(1.0, FIRST_TOKEN_NODE + 6)[None]
    grammar = Grammar(TRIE, np.array([[forced]]))
    (log_probs,) = np.asarray(next_log_probs(grammar, rows, nodes, edges))
    return {symbol: value for symbol, value in enumerate(log_probs) if value > -np.inf}


@pytest.mark.parametrize(
    ("symbol", "step", "allowed"),
    [
        (NEXT_STEP, 0, {CUBE, CYL}),
        (NEXT_STEP, 2, {CUBE, CYL, SECOND}),
        (CUBE, 0, {NEXT_STEP, END, CUBE, S, CYL}),
        (CYL, 2, {INDER}),
        (FIRST, 2, {NEXT_STEP, END, SECOND, CUBE, CYL}),
    ],
)
def test_only_whole_words_and_earlier_steps_can_be_written(symbol, step, allowed):
    assert set(choices(symbol, step)) == allowed


def test_scores_are_not_renormalised_and_a_reference_pays_for_its_edge():
    assert choices(CYL, 0) == {INDER: -7}
    assert choices(NEXT_STEP, 2) == {SECOND: -3.25, CUBE: -4, CYL: -6}


def test_a_forced_symbol_is_the_only_choice():
    assert set(choices(FIRST, 2, forced=GLUED)) == {GLUED}
    assert set(choices(CUBE, 2, forced=FIRST)) == {FIRST}
    assert set(choices(CUBE, 2, forced=CLOSE)) == {NEXT_STEP, END}
