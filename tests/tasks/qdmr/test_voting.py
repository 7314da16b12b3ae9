import numpy as np
import pytest

from qdmr_jax import metrics
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.reranker import Reranker
from qdmr_jax.tasks.qdmr.voting import winner

QUESTION = "How many large red boats are there?"
TEXTS = [
    "boats ;#1 that are large ;#1 that are red ;#2 , #3 ;number of #4",
    "boats ;#1 that are red ;#2 that are large ;number of #3",
    "boats ;#1 that are large ;#2 that are red ;the number of #3",
    "large red boats ;number of #1",
    "boats ;size of #1 ;#1 where #2 is large ;#3 that are red ;number of #4",
]
GRAPHS = list(map(Graph.from_text, TEXTS))


@pytest.mark.parametrize(
    ("chances", "expected"),
    [([0.4, 0.35, 0.25], 1), ([0.4, 0.25, 0.35], 2), ([0.6, 0.2, 0.2], 0)],
)
def test_two_wordings_of_one_decomposition_add_up(chances, expected):
    assert winner(QUESTION, GRAPHS[:3], np.array(chances)) == expected


def test_the_winner_has_the_best_expected_scores():
    texts = list(map(str, GRAPHS))
    scores = np.array(
        [
            [
                metrics.normalized_exact_match(text, gold)
                + metrics.logical_form_em(text, gold, QUESTION)
                for gold in texts
            ]
            for text in texts
        ]
    )
    for chances in np.random.default_rng(0).dirichlet([0.7] * len(texts), 60):
        expected = scores @ chances
        assert expected[winner(QUESTION, GRAPHS, chances)] == pytest.approx(expected.max())


def test_graphs_with_no_form_do_not_agree_with_each_other():
    texts = ["boats", "boats ;#1 not next to another", "ships ;#1 not next to another"]
    graphs = list(map(Graph.from_text, texts))
    assert not any(metrics.logical_form_em(text, text, QUESTION) for text in map(str, graphs[1:]))
    assert winner(QUESTION, graphs, np.array([0.4, 0.3, 0.3])) == 0


def test_a_reranker_votes_only_if_it_says_so_and_for_the_first_place_alone():
    offer = QUESTION, GRAPHS[:3], np.log([0.04, 0.035, 0.025])
    assert Reranker({"log_prob": 1}, margin=2).order(*offer) == [0, 1, 2]
    assert Reranker({"log_prob": 1}, margin=2, votes=True).order(*offer) == [1, 0, 2]
