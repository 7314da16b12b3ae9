import ast
import json

import pytest

from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.lexicon import constant_lexicon, grown_lexicon, question_words


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("Which cities flew?", {"which", "Which", "city", "cities", "fly", "flown", "?"}),
        ("the biggest of Ann's 23-yard runs", {"big", "Ann", "'s", "23", "yard", "23-yard"}),
        ('Who wrote "Dvořák" in 東京?', {"Dvořák", "東京", '"'}),
        ("Americans of the U.S.?", {"American", "U.S."}),
    ],
)
def test_a_question_allows_its_parts_cases_and_inflections(question, words):
    assert words <= question_words(question)


def test_syntax_in_a_question_is_text():
    words = question_words("Who played Geek #1; and (#12)?")
    assert {"#", "1", "12"} <= words
    assert all(Graph((word,)) for word in words)


def test_the_constant_lexicon_gains_what_enough_graphs_need():
    pairs = [("cubes", Graph(("tint of cubes", "#1 hue"))), ("hue", Graph(("tint hue",)))]
    assert set(constant_lexicon(pairs, min_count=2)) - set(constant_lexicon([], 2)) == {"tint"}


def test_the_constant_lexicon_starts_from_breaks_own(shared_data):
    lines = (shared_data / "break" / "lexicon_sample.jsonl").read_bytes().splitlines()
    allowed = [set(ast.literal_eval(json.loads(line)["allowed_tokens"])) for line in lines]
    shared = {word for phrase in set.intersection(*allowed) for word in phrase.split()}
    assert set(constant_lexicon([], 1)) == {word for word in shared if "@" not in word}


def test_a_grown_lexicon_gives_up_only_rare_words_that_questions_supply():
    pairs = [(f"Who is w{n}?", Graph((f"w{n}", "owner_id of #1"))) for n in (*range(1200), 999)]
    assert grown_lexicon(["kept"], pairs[:2]) == ("kept", "of", "owner_id", "w0", "w1")
    grown = grown_lexicon(["kept"], pairs)
    assert len(grown) == 1 + 1000
    assert {"kept", "owner_id", "w999"} <= set(grown)
