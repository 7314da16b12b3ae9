from decimal import Decimal

import pytest

from qdmr_jax.answering import values


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("1,250", "1250"),
        ("-3.5", "-3.5"),
        ("$3.5 million", "3500000"),
        ("about 5,000 people", "5000"),
        ("twenty-one", "21"),
        ("Seventeen", "17"),
        ("45-yard run", "45"),
        ("12%", "12"),
        ("8,848 m (29,029 ft)", "8848"),
        *[(text, None) for text in ("5 to 10", "5th", "1,5", "Apollo 11", "5 ft 11 in", "$5m")],
        *[(text, None) for text in ("One Direction", "5 May", "two hundred and five", "3:45", "")],
    ],
)
def test_numbers(text, number):
    amount = values.read_amount(text)
    assert (amount and amount.number) == (number and Decimal(number))


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("October 5, 1987", (1987, 10, 5)),
        ("5th of Oct. 1987", (1987, 10, 5)),
        ("1987-10-05", (1987, 10, 5)),
        ("in May 1943.", (1943, 5)),
        ("c. 953", (953,)),
        ("44 BC", (-44,)),
        ("03/04/1999", (1999,)),
        *[(text, None) for text in ("1893 – 1940", "May 5", "30 February 2001", "1990s", "800 km")],
    ],
)
def test_dates(text, date):
    assert values.read_date(text) == date


def test_a_life_span_gives_the_end_that_was_asked_for():
    span = "October 20, 1893 – June 20, 1940"
    assert values.read_date(span, "when was #1 born") == (1893, 10, 20)
    assert values.read_date(span, "when did #1 die") == (1940, 6, 20)


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ("the Netherlands", "netherlands.", True),
        ("two", "2", True),
        ("France", "Germany", False),
        ("American", "British", False),
        ("Italy", "Italian", None),
        ("USA", "United States", None),
        ("American", "United States", None),
        ("1999", "May 1999", None),
    ],
)
def test_sameness(left, right, same):
    assert values.are_same(left, right) is same


def test_truth():
    texts = ["Yes.", "no, it is not", "False", "No Doubt", "No. 5"]
    assert list(map(values.read_truth, texts)) == [True, False, False, None, None]
