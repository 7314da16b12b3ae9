"""GED where a step refers to itself. The distances were recorded from networkx 2.4."""

import pytest

from qdmr_jax.metrics import graph_matching
from qdmr_jax.metrics.edit_distance import distance

RECORDED = [
    (
        "return paragraphs of #1 ;return number of  #2",
        "return paragraphs ;return number of  #1 ",
        0.395833,
    ),
    (
        "return spheres ;return #2 that  are shiny ;return number of #3",
        "return shiny spheres ;return number of  #1 ",
        0.6,
    ),
    ("size ;left #1 #2 ;cubes #1", "name ;cubes #1 #1 ;left ;name #2", 0.777778),
    ("name #1 ;size #2 ;size", "left ;left #1", 0.7),
    ("red #1 #1 ;balls #2 ;name #3 #2 ;left #4 #5", "left ;left #1 ;size ;balls #2 #2", 0.709091),
    ("cubes #2 #1 ;balls #2 ;balls #3 ;red #4", "left ;size #2 ;name #3", 0.666667),
    ("size #1 ;balls #2 #2", "name ;name #1", 0.625),
    ("cubes #1 ;name #2 ;name #1 ;cubes", "cubes ;red #1 ;cubes #2", 0.642857),
    ("cubes #1 ;left #2 ;red #3 #3", "cubes ;red #1 #1", 0.666667),
    ("red ;red #2", "cubes #1 ;cubes #2 ;name #3 #4", 0.8125),
    ("name ;size #2", "cubes ;left #1 ;balls", 0.75),
    ("cubes ;red #2 ;size #1", "balls ;name #1 #1 ;size #2 ;cubes #3", 0.642857),
    ("size #1 ;left #2 #3 ;size #2 ;red #2", "left ;cubes #1 #1 ;name #1", 0.722222),
    ("cubes ;balls #3 ;balls #3 ;name #3", "red #1 ;name #3 #2", 0.514286),
    ("cubes #1 #1 ;red ;name #2 #3", "red ;red ;size #1", 0.6),
    ("balls #2 #1 ;balls", "size ;name #1 ;left #2 #1", 0.6),
]


@pytest.mark.parametrize(("prediction", "gold", "recorded"), RECORDED, ids=range(len(RECORDED)))
def test_the_distance_is_the_references(prediction, gold, recorded):
    assert distance(prediction, gold) == (pytest.approx(recorded, abs=1e-6), True)


def test_a_search_out_of_work_gives_an_upper_bound(monkeypatch):
    prediction, gold, recorded = RECORDED[0]
    monkeypatch.setattr(graph_matching, "WORK_BOUND", 0)
    value, is_exact = distance(prediction, gold)
    assert value > recorded and not is_exact
