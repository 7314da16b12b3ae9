import itertools
import random

import pytest

from qdmr_jax.tasks.qdmr.token_graph import cache
from qdmr_jax.tasks.qdmr.token_graph.alignment import aligned_tokens, matching_of
from qdmr_jax.tasks.qdmr.token_graph.matching import Matching
from qdmr_jax.tasks.qdmr.token_graph.program import Program


def published_cost(matching, chosen):
    """The authors' objective, in which a word may take several tokens."""
    x = {match[:3] for match in chosen}
    used = {(k, i) for k, _, i in x}
    cost = sum(1000 - match.is_same for match in chosen)
    for (k, j, i), d in itertools.product(x, range(1, 4)):
        cost -= 10 * all((k, j + p, i + p) in x for p in range(d + 1))
    for (k, target), i, side in itertools.product(matching.references, range(6), (-1, 1)):
        cost -= (k, i) in used and (target, i + side) in used
    for i in range(6):
        cost -= 100 * min(matching.steps - 1, sum(token == i for _, token in used))
    return cost


def small_matchings():
    rng = random.Random(0)
    while True:
        words = ["red", "Red", "cube", "cubes", "near"]
        steps = [
            " ".join(rng.choices([*words, *[f"@@{k}@@"] * 2 * bool(k)], k=rng.randint(1, 3)))
            for k in range(rng.randint(1, 3))
        ]
        matching = matching_of(" ".join(rng.choices(words, k=6)), steps)
        if 4 <= matching.choices <= 18:
            yield matching


@pytest.mark.parametrize("matching", list(itertools.islice(small_matchings(), 25)))
def test_both_methods_find_the_least_cost_among_all_sets_of_candidates(matching):
    subsets = [
        [s for size in range(len(found)) for s in itertools.combinations(found, size + 1)]
        for found in matching.candidates
    ]
    least = min(published_cost(matching, sum(each, ())) for each in itertools.product(*subsets))
    tried, solved = matching.best(), matching.solved()
    assert published_cost(matching, tried) == published_cost(matching, solved) == least
    assert matching.cost(tried) == pytest.approx(matching.cost(solved), abs=1e-6)


def test_steps_that_could_share_a_token_take_one_each_in_order():
    assert aligned_tokens("dogs or dogs", [" dogs", " dogs"]) == [{0}, {2}]


def test_every_candidate_is_kept_if_the_solver_finds_nothing(monkeypatch):
    monkeypatch.setattr(Program, "solve", lambda _: None)
    assert [match.token for match in matching_of("dogs or dogs", [" dogs"]).solved()] == [0, 2]


def test_a_later_process_reads_the_answer_from_a_file_that_was_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("QDMR_JAX_CACHE", str(tmp_path))
    first, second = (matching_of("a a a a", [" a"] * steps) for steps in (2, 3))
    cache.best_pairs(first)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-3])
    solved = cache.best_pairs(second)
    cache._read.cache_clear()
    monkeypatch.setattr(Matching, "best", lambda _: [])
    assert cache.best_pairs(second) == solved == [[0, 0], [1, 1], [2, 2]]
    assert cache.best_pairs(first) == []
