import pytest

from qdmr_jax.errors import InputError
from qdmr_jax.tasks.qdmr.graph import Graph, references


def test_only_the_leading_return_is_dropped():
    graph = Graph.from_text(" Return  return trips;#1 returning   today ")
    assert graph.steps == ("return trips", "#1 returning today")
    assert str(graph) == "return return trips ;return #1 returning today"


def test_references_keep_order_and_repeats_and_skip_literal_hashes():
    assert references("#2, #10 and #2 but not # 1") == (2, 10, 2)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "step 1 is empty"),
        ("return cubes ;return", "step 2 is empty"),
        ("return #1", "step 1 refers to #1"),
        ("return cubes ;return #3 ;return #1", "step 2 refers to #3"),
        ("return cubes ;return #0", "step 2 refers to #0"),
        ("return cubes ;return #" + "9" * 5000, "step 2 refers to #9"),
    ],
    ids=["nothing", "empty", "self", "forward", "zero", "huge"],
)
def test_an_invalid_graph_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_text(text)
