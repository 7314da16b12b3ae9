import collections
import random

import pytest

from qdmr_jax.errors import InputError
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.subsets import split_holdout, take_fraction

GRAPH = Graph(("goats",))
SIZES = {"BIG": 900, "MID": 600, "RARE": 50, "UNUSED": 100}
EXAMPLES = [Example(f"{s}_train_{i}", "?", GRAPH) for s, n in SIZES.items() for i in range(n)]
MIX = {"BIG": 0.4, "MID": 0.2, "RARE": 0.2, "ABSENT": 0.2}


@pytest.mark.parametrize(
    ("question_id", "source"),
    [("NLVR2_dev_dev-1-0", "NLVR2"), ("DROP_train_nfl_8", "DROP"), ("17", ""), ("q17", "")],
)
def test_the_source_is_the_prefix_of_the_id(question_id, source):
    assert Example(question_id, "?", GRAPH).source == source


def test_sources_follow_the_mix_up_to_a_fifth_of_their_rows():
    train, held_out, _ = split_holdout(EXAMPLES, MIX, size=100)
    assert collections.Counter(e.source for e in held_out) == {"BIG": 60, "MID": 30, "RARE": 10}
    assert train == [e for e in EXAMPLES if e not in set(held_out)]


def test_weights_restore_the_mix_of_the_sources_present():
    _, held_out, weights = split_holdout(EXAMPLES, MIX, size=100)
    shares = collections.Counter()
    for example, weight in zip(held_out, weights, strict=True):
        shares[example.source] += weight
    assert shares == pytest.approx({"BIG": 0.5, "MID": 0.25, "RARE": 0.25})


def test_row_order_does_not_move_the_slice():
    shuffled = random.Random(0).sample(EXAMPLES, len(EXAMPLES))
    assert split_holdout(shuffled, MIX, 100)[1:] == split_holdout(EXAMPLES, MIX, 100)[1:]
    assert set(take_fraction(shuffled, 0.1)) == set(take_fraction(EXAMPLES, 0.1))


def test_too_few_rows_are_all_left_for_training():
    assert split_holdout(EXAMPLES[:4], MIX) == (EXAMPLES[:4], [], [])


def test_smaller_fractions_lie_within_larger_ones():
    tiny, tenth, half = (take_fraction(EXAMPLES, share) for share in (1e-9, 0.1, 0.5))
    assert [len(tiny), len(tenth), len(half)] == [1, 165, 825]
    assert set(tiny) < set(tenth) < set(half)
    assert {e.source for e in tenth} == set(SIZES)
    assert take_fraction(EXAMPLES, 1) == EXAMPLES


@pytest.mark.parametrize("fraction", [0, -0.5, 50, float("nan")])
def test_an_impossible_fraction_is_refused(fraction):
    with pytest.raises(InputError, match="above 0 and at most 1"):
        take_fraction(EXAMPLES, fraction)
