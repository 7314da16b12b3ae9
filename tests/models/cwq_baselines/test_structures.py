"""The trees, sketches and splits that the baselines write in place of plain text."""

import random

import pytest

from qdmr_jax.models.coarse2fine.sketch import places_of, sketch_of
from qdmr_jax.models.pointer_network.splits import Split, all_splits, nearest_split
from qdmr_jax.models.seq2tree.tree import flattened, marked
from qdmr_jax.tasks.cwq.scores import row_counts

RIVER = "#filter_entity# #entity# ns:river.cities ?x . ?x ns:city.size ?num . filter ( ?num < 500 )"
NAMED = '{ ?x ns:city.name " ( old town "@en } )'


def test_triples_and_pairs_of_brackets_are_children():
    assert " ".join(marked(RIVER.split())) == (
        "#filter_entity# <n> #entity# ns:river.cities ?x . </n> <n> ?x ns:city.size ?num . </n> "
        "filter <n> ( ?num < 500 ) </n>"
    )
    assert " ".join(marked(NAMED.split())) == (
        '<n> { <n> ?x ns:city.name " ( old town "@en </n> } </n> )'
    )


def test_a_sketch_hides_variables_entities_numbers_and_the_words_of_strings():
    assert " ".join(sketch_of(RIVER.split())) == (
        "#filter_entity# ns:river.cities@2 ns:city.size@2 filter ( @1 < @1 )"
    )
    assert " ".join(sketch_of(NAMED.split())) == '{ @1 ns:city.name " @3 "@en } )'
    assert places_of(["filter", "ns:a.b@2"]) == [
        ("filter", 0),
        (None, None),
        ("ns:a.b", 1),
        (None, None),
        (".", None),
    ]


def test_any_tokens_survive_a_tree_and_fit_their_sketch():
    draw, tokens = random.Random(0), sorted({*RIVER.split(), *NAMED.split()})
    for _ in range(500):
        query = draw.choices(tokens, k=draw.randrange(20))
        assert flattened(marked(query)) == query
        places = zip(places_of(sketch_of(query)), query, strict=True)
        assert [place.token or token for place, token in places] == query


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        (Split(True, 1, 2), "film won # what #entity# twice"),
        (Split(False, 3, None), "what film won # twice"),
        (Split(False, 3, 1), "what film won # film twice"),
    ],
)
def test_a_split_gives_two_sub_questions(split, expected):
    assert " ".join(split.decomposition(["What", "film", "won", "twice", "?"])) == expected


def test_the_nearest_split_has_the_best_score_from_rouges_own_scorer():
    def rouge(split):
        return row_counts("", "", " ".join(split.decomposition(question)), " ".join(gold))[3]

    draw = random.Random(0)
    for _ in range(10):
        question = draw.choices("abcd", k=draw.randrange(1, 6))
        gold = draw.choices([*"abce#", "#entity#"], k=7)
        best = max(map(rouge, all_splits(len(question))))
        assert rouge(nearest_split(question, gold)) == pytest.approx(best)
