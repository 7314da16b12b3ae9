import pytest

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.tasks.qdmr.task import TINY_DATA
from qdmr_jax.tasks.qdmr.token_graph.building import token_graph
from qdmr_jax.tasks.qdmr.token_graph.graph import Edge, TokenGraph, graph_tokens, split_classes
from qdmr_jax.tasks.qdmr.token_graph.reading import logical_form
from qdmr_jax.tasks.qdmr.token_graph.rules import obeys_rules


def test_a_graph_with_a_pivot_and_dummies():
    question = "Does the old mill or the tower have more floors?"
    steps = "the old mill;the tower;floors of #1;floors of #2;number of #3;number of #4"
    graph = token_graph(question, f"{steps};which is highest of #5 , #6")
    mill, tower, more, floors, dup, dum = 3, 6, 8, 9, 22, 27
    assert graph.classes() == {
        **dict.fromkeys([(1, 2), (2, mill), (5, tower)], "span"),
        **dict.fromkeys([(dup, floors), (dup + 1, floors)], "duplicate"),
        **dict.fromkeys([(dup, mill), (dup + 1, tower)], "project-sub"),
        **dict.fromkeys([(dum, dup), (dum + 1, dup + 1)], "aggregate-arg[count]"),
        **dict.fromkeys([(more, dum), (more, dum + 1)], "comparison-arg[max]"),
    }
    assert logical_form(graph, question) == (
        "SELECT[]{floor,mill,old}; SELECT[]{floor,tower}; AGGREGATE[count](1, aggregate-arg){}; "
        "AGGREGATE[count](2, aggregate-arg){}; "
        "COMPARISON[max](3, comparison-arg),(4, comparison-arg){}"
    )


CASES = [
    ("from Oslo at 12pm", "flights;#1 from Oslo;#2 at 12pm"),  # a stored word, and a cut one
    ("the id of each hen", "hens;id of #1"),
    ("How many more hens than 5?", "hens;number of #1;difference of #2 and 5"),
    ("red hen, red big cat", "hen;cat;#1 that is big;#2 that is big;#3 , #4"),
    (  # six steps share the "If"
        "If a hen is red, big, old or fat",
        "hen;if #1 is red;if #1 is big;if #1 is old;if both #2 and #3 are true;"
        "if both #4 and #5 are true;if #6 is fat",
    ),
]


def test_graphs_obey_the_rules_and_give_back_their_logical_forms():
    rows = read_rows(TINY_DATA / "train.csv", ["decomposition"])
    for question, steps in [*CASES, *((row.question_text, row.decomposition) for row in rows)]:
        graph = token_graph(question, steps)
        assert logical_form(graph, question) == logical_form_key(steps, question), question
        assert obeys_rules(*graph), question


def test_edges_on_one_pair_are_one_class():
    graph = token_graph("hens per hen", "hens;number of #1 for each #1")
    assert "group-key[count]&group-value[count]" in graph.classes().values()
    assert split_classes((*pair, name) for pair, name in graph.classes().items()) == graph.edges


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("hens;#3 that are red", "no logical form"),
        (";".join(["hens"] * 6), r"more than 5 \[DUP\]"),
        (";".join(["hens", *(f"number of #{n}" for n in range(1, 7))]), r"more than 5 \[DUM\]"),
    ],
)
def test_a_row_without_a_graph_is_refused(steps, cause):
    with pytest.raises(InputError, match=cause):
        token_graph("hens", steps)


@pytest.mark.parametrize(
    ("edges", "form"),
    [
        ([], "SELECT[]{hen,old,red}"),
        ([(0, 1, "filter-sub"), (0, 2, "project-sub")], None),
        ([(0, 1, "union-sub"), (1, 0, "union-sub"), (1, 2, "union-sub")], None),
        ([(0, 2, "span"), (2, 0, "span")], "SELECT[]{hen,red}"),
    ],
)
def test_a_predicted_graph_may_be_empty_or_malformed(edges, form):
    graph = TokenGraph(graph_tokens("red old hen"), tuple(Edge(*edge) for edge in edges))
    assert logical_form(graph, "red old hen") == form
