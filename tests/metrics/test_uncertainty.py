import numpy as np
import pytest
from scipy import stats

from qdmr_jax.metrics.uncertainty import bootstrap_intervals, paired_p_values


def test_the_interval_of_a_proportion_is_the_binomials():
    values = np.array([[1.0, 1.0]] * 300 + [[0.0, 1.0]] * 700)
    intervals = bootstrap_intervals(values)
    assert intervals[0] == pytest.approx(
        np.array(stats.binom.interval(0.95, 1000, 0.3)) / 1000, abs=0.004
    )
    assert intervals[1].tolist() == [1, 1]


def test_the_paired_test_of_verdicts_is_mcnemars():
    differences = np.array([[1.0]] * 30 + [[-1.0]] * 18 + [[0.0]] * 500)
    assert paired_p_values(differences)[0] == pytest.approx(
        stats.binomtest(30, 48).pvalue, abs=0.01
    )


def test_equal_systems_do_not_differ():
    assert paired_p_values(np.zeros((20, 2))).tolist() == [1, 1]
