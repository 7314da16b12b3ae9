import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdmr_jax.tasks.qdmr.faithfulness import omission_cost, omitted_words
from qdmr_jax.tasks.qdmr.word_table import WordTable


@pytest.mark.parametrize(
    ("question", "steps", "expected"),
    [
        ("Which shops closed last year?", "shops;#1 that closed", "last year"),
        ("Which shop sold most last year?", "shops;#1 that sold;#2 that is highest", "last year"),
        ("List the top 7 cars by price", "cars;prices of #1;#1 sorted by #2", "top 7"),
        ("List the 2 fastest cars", "cars;speeds of #1;#1 where #2 is highest", "2"),
        ("All cars except red ones", "cars;#1 that are red", "except"),
        ("Cars that aren't red and don't run", "cars;#1 that are red;#2 that do not run", "aren't"),
        ("Cars that aren't red and don't run", "cars;#1 that are not red;#2 that run", "don't"),
        ("Cars that aren\u2019t red", "cars;#1 that are red", "aren\u2019t"),
        ("Flats with 2 beds and 2 baths", "flats;#1 with 2 beds;#2 with baths", "2"),
        ("Which car is the cheapest?", "cars;prices of #1;#1 where #2 is highest", "cheapest"),
        ("Cars with at least 4 doors", "cars;doors of #1;#1 where #2 is lower than 4", "least"),
        ("Which cars are sold in the US?", "cars;#1 that are sold", "US"),
        ("Who beat Zoë Ångström?", "who beat Zoë", "Ångström"),
        ("Who won the duel and when did it happen?", "who won the duel", "happen"),
        ("Is Pluto a planet?", "Pluto;#1 that is a planet", "Is"),
        ("Are all cars insured?", "cars;if #1 are insured", "all"),
        ("How many cars are red?", "cars;#1 that are red", "many"),
        ("List cars, newest to oldest", "cars;newest of #1;oldest of #1", "newest oldest"),
        ("Cars by age, highest to lowest", "cars;#1 sorted by age ascending", "highest"),
    ],
)
def test_lost_words_are_named_as_typed_and_in_order(question, steps, expected):
    assert omitted_words(question, steps.split(";")) == tuple(expected.split())


@pytest.mark.parametrize(
    ("question", "steps"),
    [
        ("Please show me the things in the image that are red", "objects;#1 that are red"),
        ("Which women wrote stories?", "woman;#1 who has written a story"),
        ("Who directed Up?", "Up;director of #1"),
        ("Cars with three doors", "cars;doors of #1;number of #2 for each #1;#1 where #3 is 3"),
        ("Cars over 1,200.5 kg", "cars;kg of #1;#1 where #2 is higher than 1 , 200 . 5"),
        ("How many cars aren't red?", "cars;#1 that are red;#1 besides #2;number of #3"),
        ("Cars that are neither red nor blue", "cars;#1 that are red or blue;#1 besides #2"),
        ("Cars with no more than 3 doors", "cars;doors of #1;#1 where #2 is at most 3"),
        ("Cars built after 1990", "cars;when #1 were built;#1 where #2 is higher than 1990"),
        ("Which car is the largest?", "cars;sizes of #1;#1 where #2 is highest"),
        ("Is Pluto a planet?", "return Pluto;return if #1 is a planet"),
        ("Can you list the planets?", "planets"),
        ("List cars, newest to oldest", "cars;#1 sorted from newest to oldest"),
        ("Sort cars by age, lowest to highest", "cars;ages of #1;#1 sorted by #2 ascending"),
        (
            "Which band is older, Queen or Yes?",
            "age of Queen;age of Yes;which is highest of #1 , #2",
        ),
        ("nonstop flights", "flights;#1 that are non stop"),
    ],
)
def test_other_forms_and_operator_words_carry_a_word(question, steps):
    assert omitted_words(question, steps.split(";")) == ()


def test_the_cost_sums_the_surprise_of_each_lacking_word():
    table = WordTable(lemmas={}, drop_rates={"the": 0.5, "red": 0.01}, rare_drop_rate=0.1)
    cost = omission_cost("the red zorbs float", ["what floats"], table)
    assert cost == pytest.approx(-math.log(0.5 * 0.01 * 0.1))


def test_losing_a_constraint_costs_more_than_losing_a_request():
    question = "show flights to Boston"
    assert omission_cost(question, ["flights to Boston"]) < 0.5
    assert omission_cost(question, ["show flights to"]) > 3


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(max_size=30))
def test_any_text_is_named_only_by_its_own_words(question):
    assert all(word in question for word in omitted_words(question, []))
    assert 0 <= omission_cost(question, [question]) <= omission_cost(question, [])
