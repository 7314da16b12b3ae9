import numpy as np
import pytest

from qdmr_jax.models.transition.requests import SINGLE, Request, to_arrays
from qdmr_jax.models.transition.vocabulary import ANY_TOKEN, WORD_START, Trie


def questions_for(*vocabularies):
    requests = []
    for tokens in map(np.array, vocabularies):
        every = np.ones(len(tokens), bool)
        trie = Trie(tokens, np.full(len(tokens), WORD_START), every, every)
        requests.append(Request("", [0, 2], trie, []))
    return to_arrays([requests], SINGLE._replace(questions=len(requests)))[1]


def test_each_nodes_column_holds_its_token():
    questions = questions_for([900, 5, 5, 17], [17, 3])
    assert np.array_equal(questions.tokens[questions.column], questions.grammar.trie.token)
    assert questions.tokens[:5].tolist() == [0, 3, 5, 17, 900]


@pytest.mark.parametrize(("size", "nodes", "table"), [(9, 1024, 1024), (50_265, 51_200, 51_200)])
def test_a_vocabulary_is_padded_by_little(size, nodes, table):
    questions = questions_for(range(size))
    assert (questions.column.shape[1], len(questions.tokens)) == (nodes, table)


def test_the_full_vocabularys_trie_is_sent_once():
    tokens, every = np.arange(2000), np.ones(2000, bool)
    request = Request("", [0, 2], Trie(tokens, np.full(2000, ANY_TOKEN), every, every), [])
    questions = to_arrays([[request] * 8], SINGLE._replace(questions=8))[1]
    assert {len(part) for part in (questions.column, *questions.grammar.trie)} == {1}
