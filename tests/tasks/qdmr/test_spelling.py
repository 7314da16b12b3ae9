import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdmr_jax.tasks.qdmr.spelling import respell, respell_names


@pytest.mark.parametrize(
    ("step", "question", "expected"),
    [
        ("star of Oh Billy , Behave", "Who is in Oh Billy, Behave?", "star of Oh Billy, Behave"),
        ("Alien Covenant", "Who made Alien: Covenant?", "Alien: Covenant"),
        ("Ann 's dog", "How old is Ann's dog?", "Ann's dog"),
        ("Ann 's dog", "How old is the dog of Ann?", "Ann's dog"),
        ("#1 that do n't fly", "Which birds don't fly?", "#1 that don't fly"),
        ("#1 over 1 , 200 . 5", "Which cost over 1,200.5?", "#1 over 1,200.5"),
        ("author of F + +", "Who wrote F++?", "author of F++"),
        ("#1 above 20 % of #2", "Which are above 20%?", "#1 above 20% of #2"),
        ("Jean Luc Godard", "Who is Jean-Luc Godard?", "Jean-Luc Godard"),
        ("Heat ( 1995 ) cast", "Name the Heat (1995) cast", "Heat (1995) cast"),
    ],
)
def test_a_copied_run_is_spelled_as_in_the_question(step, question, expected):
    assert respell(step, question) == expected


@pytest.mark.parametrize(
    ("step", "question"),
    [
        ("#1 , #2", "Is it 1,2 or 3?"),
        ("Computer Geek # 1", "Who is Computer Geek #1?"),
        ("Rome Paris", "Rome; Paris"),
        ("the film Gremlins", 'Who made the film "Gremlins"?'),
        ("Heat 1995", "Who made Heat (1995)?"),
        ("cubes which are red", "Of the cubes, which are red?"),
        ("size of Peru", "What is the size of Peru?"),
        ("", "Why?"),
    ],
)
def test_syntax_and_the_sentences_own_marks_are_left_alone(step, question):
    assert respell(step, question) == step


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("Oh Billy , Behave", "Oh Billy, Behave"),
        ("Alien Covenant", "Alien: Covenant"),
        ("Terminator 2 Judgment Day", "Terminator 2: Judgment Day"),
        ("2010 The Year We Make Contact", "2010: The Year We Make Contact"),
        ("Rosemary 's Baby", "Rosemary's Baby"),
        ("Rosemary 's Baby", "Rosemary\u2019s Baby"),
        ("Do n't Look Up", "Don't Look Up"),
        ("Boys Do n't Cry", "Boys Don\u2019t Cry"),
        ("I Ca n't Dance", "I Can't Dance"),
        ("We 're the Millers", "We're the Millers"),
        ("I 'll Be There", "I'll Be There"),
        ("Face / Off", "Face/Off"),
        ("M A S H", "M*A*S*H"),
        ("Romeo Juliet", "Romeo + Juliet"),
        ("The Cook , the Thief", "The Cook, the Thief"),
        ("Émile Zola Œuvres", "Émile Zola: Œuvres"),
    ],
)
def test_a_name_is_spelled_as_in_the_question(written, name):
    steps = respell_names([f"cast of {written}", "#1 , #1"], f"Is {name} cast yet?")
    assert steps == (f"cast of {name}", "#1 , #1")


def test_a_negation_outside_a_name_keeps_breaks_spacing():
    step = "#1 that do n't like Don't Look Up"
    assert respell_names([step], "Which critics don't like Don't Look Up?") == (step,)


def test_only_names_lose_breaks_spacing():
    step = "the team 's score in Mad Max on May 5 , 1990"
    assert respell_names([step], "What was the team's score in Mad Max on May 5, 1990?") == (step,)


_TEXT = st.lists(st.sampled_from([*"AB ,:;#(). -", "1", "#1", "of"]), max_size=14).map("".join)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(_TEXT, _TEXT)
def test_words_references_and_separators_never_change(step, question):
    tokens = re.compile(r"#\d+|\w+|;")
    assert tokens.findall(respell(step, question)) == tokens.findall(step)
    assert tokens.findall(*respell_names([step], question)) == tokens.findall(step)
