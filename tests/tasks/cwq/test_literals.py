import pytest

from qdmr_jax.tasks.cwq.literals import literal_words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on May 8, 1945?", "on 1945-05-08 ?"),
        ("the 3rd of Sept. 1939", "the 1939-09-03"),
        ("before 1-10-2011 or 25/12/2008", "before 2011-01-10 or 2008-12-25"),
        ("in February of 1841", "in 1841-02"),
        ("since 1801-03-03", "since 1801-03-03"),
        ("a rate of -0.61 in 1,200 towns", "a rate of -0.61 in 1200 towns"),
        ("who may win 4-1 as Mayor 2010", "who may win 4-1 as Mayor 2010"),
    ],
)
def test_dates_and_numbers_are_spelt_as_in_queries(text, expected):
    assert literal_words(text) == expected.split()
