import pytest

from qdmr_jax import InputError
from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.models.copynet.vocabulary import END, UNKNOWN, Vocabulary, count_words
from qdmr_jax.tasks.qdmr.graph import Graph


@pytest.mark.parametrize("min_count", [1, 2])
def test_a_graph_is_written_back_as_it_was(min_count):
    question = "Which non-stop Delta flights, if any, leave at 8pm?"
    steps = ("non-stop Delta flights", *["id of #1"] * 9, "#10 at 8pm", "#1 , #11")
    graph = Graph(steps)
    vocabulary = Vocabulary(count_words([graph], min_count))
    *target, end = vocabulary.target(graph, tokenize(question))
    assert (vocabulary.text(target, question), end) == (str(graph), END)
    assert (max(target) >= vocabulary.size) == (min_count == 2)


def test_a_new_word_has_the_entry_of_its_first_position_and_case_matters():
    vocabulary = Vocabulary(["red"])
    entries = vocabulary.entries(["red", "hen", "Hen", "goat"], ["Hen", "hen", "red", "hen"])
    assert entries == [vocabulary.size - 1, vocabulary.size + 1, vocabulary.size, UNKNOWN]


def test_what_is_copied_is_never_syntax():
    vocabulary, question = Vocabulary([]), "Geek #1 ; a#2"
    words = tokenize(question)
    text = vocabulary.text(vocabulary.entries(words, words), question)
    assert Graph.from_text(text).steps == ("Geek # 1 , a# 2",)


def test_too_long_a_graph_is_refused():
    with pytest.raises(InputError, match="201 tokens and the limit is 200"):
        Vocabulary([]).target(Graph(("a " * 200,)), [])
