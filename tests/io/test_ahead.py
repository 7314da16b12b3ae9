import pytest

from qdmr_jax.io.ahead import map_ahead


@pytest.mark.parametrize("count", [0, 2, 9])
def test_results_keep_their_order(count):
    assert list(map_ahead(str, range(count), 3)) == list(map(str, range(count)))


def test_it_works_no_further_ahead_than_it_may():
    done = []
    results = map_ahead(done.append, range(100), 3)
    next(results)
    results.close()
    assert done == [0, 1, 2, 3]


def test_an_error_comes_in_its_turn():
    results = map_ahead(int, ["1", "two", "3"], 3)
    assert next(results) == 1
    with pytest.raises(ValueError, match="two"):
        next(results)
