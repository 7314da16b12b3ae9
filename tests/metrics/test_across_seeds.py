import numpy as np
import pytest
from scipy import stats

from qdmr_jax.metrics.across_seeds import difference


def test_with_no_noise_from_rows_it_is_students_test():
    variant, control = [0.52, 0.55, 0.51], [0.50, 0.47]
    found = difference(*(np.outer(side, np.ones(9)) for side in (variant, control)))
    expected = stats.ttest_ind(variant, control)
    assert found.counts_seeds and found.p_value == pytest.approx(expected.pvalue, abs=1e-3)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()), abs=1e-3)


@pytest.mark.parametrize("seeds", [1, 3])
def test_with_no_spread_over_seeds_it_is_the_paired_test(seeds):
    variant, control = np.random.default_rng(0).random((2, 1, 8))
    found = difference(variant.repeat(seeds, axis=0), control.repeat(seeds, axis=0))
    assert found.p_value == pytest.approx(stats.ttest_rel(variant[0], control[0]).pvalue, abs=1e-3)
    assert found.counts_seeds == (seeds > 1)


@pytest.mark.parametrize("seed_spread", [0, 0.1])
def test_equal_recipes_are_seldom_called_different(seed_spread):
    random = np.random.default_rng(0)

    def recipe():
        chances = random.uniform(0.2, 0.8, 200) + random.normal(0, seed_spread, (3, 1))
        return (random.random((3, 200)) < chances) * 1.0

    p_values = np.array([difference(recipe(), recipe()).p_value for _ in range(600)])
    assert 0.01 < (p_values < 0.05).mean() < 0.07
