import ast
import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.logical_form import logical_form
from qdmr_jax.tasks.qdmr.operators import operator_of


def form_of(step):
    return logical_form(Graph(("things",) * 12 + (step,)))[-1]


def test_the_papers_table_3():
    graph = Graph.from_text(
        "Knopf was founded ;Knopf was officially incorporated ;year of #1 ;year of #2 "
        ";the difference of #4 and #3"
    )
    assert logical_form(graph) == (
        "select(sub=Knopf was founded)",
        "select(sub=Knopf was officially incorporated)",
        "project(projection=year of #REF; sub=#1)",
        "project(projection=year of #REF; sub=#2)",
        "arithmetic[difference](left=#4; right=#3)",
    )


@pytest.mark.parametrize(
    ("step", "form"),
    [
        ("If I Fell", "select(sub=If I Fell)"),
        ("returned flights", "select(sub=returned flights)"),
        ("#1 that are not red", "filter(sub=#1; condition=that are not red)"),
        ("#1 next to #10", "filter(sub=#1; condition=next to #10)"),
        ("#1 's father", "project(projection=#REF 's father; sub=#1)"),
        ("border of #1 with #12", "project(projection=border of #REF with #12; sub=#1)"),
        ("first names of #2", "project(projection=first names of #REF; sub=#2)"),
        ("the second largest of #2", "project(projection=the second largest of #REF; sub=#2)"),
        ("the total number of #2", "aggregate[count](arg=#2)"),
        ("earliest #2", "aggregate[min](arg=#2)"),
        ("the highest of #2 for each #1", "group[max](value=#2; key=#1)"),
        ("number of car makers for each #1", "group[count](value=car makers; key=#1)"),
        ("first name of #2 for each #1", "group(value=first name of #2; key=#1)"),
        ("#1 where #2 is the lowest", "superlative[min](sub=#1; attribute=#2)"),
        (
            "#10 where #1 is at least 2",
            "comparative(sub=#10; attribute=#1; condition=is at least 2)",
        ),
        ("#1 where size is #4", "comparative(sub=#1; attribute=size; condition=is #4)"),
        ("#1 , #2 or #3", "union(sub=#1; sub=#2; sub=#3)"),
        (
            "#1 in both #2 and #3",
            "intersection(projection=#1; intersection=#2; intersection=#3)",
        ),
        ("#1 besides cubes", "discard(sub=#1; exclude=cubes)"),
        ("#1 that are not in #2", "discard(sub=#1; exclude=#2)"),
        ("#1 sorted by #2 downwards", "sort(sub=#1; order=#2 downwards)"),
        ("if both #1 and #2 are true", "boolean[logical_and,true](sub=#1; sub=#2)"),
        ("if either #1 or #2 is false", "boolean[logical_or,false](sub=#1; sub=#2)"),
        ("If #1 is at most #12", "boolean(sub=#1; condition=#REF is at most #12)"),
        ("sum of #1 , #2 , and #3", "arithmetic[sum](arg=#1; arg=#2; arg=#3)"),
        ("division of #1 and one thousand", "arithmetic[division](left=#1; right=one thousand)"),
        ("difference of 16,000 and #3", "arithmetic[difference](left=16,000; right=#3)"),
        ("difference of #1 and #2 in days", "arithmetic[difference](left=#1; right=#2; unit=days)"),
        ("which is the highest of #3 , #4", "comparison[max](arg=#3; arg=#4)"),
    ],
)
def test_each_operator_and_its_arguments(step, form):
    assert form_of(step) == form


WORDS = """#1 #2 #12 #1's # , ( if which where is the of both and or besides not in for each sum
    number difference sorted by highest İ true WHERE"""


@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=8).map(" ".join))
def test_any_step_has_a_form_that_keeps_its_references(step):
    form = form_of(step)
    assert form.startswith(operator_of(step))
    assert set(references(form)) == set(references(step))


def test_operators_mostly_agree_with_breaks_own_column(shared_data):
    with (shared_data / "break/QDMR/dev.csv").open(newline="", encoding="utf-8") as file:
        agree = [
            operator_of(step.strip().removeprefix("return")) == operator
            for row in csv.DictReader(file)
            for step, operator in zip(
                row["decomposition"].split(";"), ast.literal_eval(row["operators"]), strict=True
            )
        ]
    assert sum(agree) / len(agree) > 0.99
