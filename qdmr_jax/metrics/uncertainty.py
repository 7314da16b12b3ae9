"""Intervals and tests for means over rows. Seeded, so that a rerun prints the same figures."""

import numpy as np

RESAMPLES = 2000
PERMUTATIONS = 10_000


def bootstrap_intervals(values: np.ndarray) -> np.ndarray:
    """The 95% percentile interval of each column's mean: (rows, metrics) to (metrics, 2)."""
    rng, rows = np.random.default_rng(0), len(values)
    sums = [
        np.bincount(rng.integers(rows, size=rows), minlength=rows) @ values
        for _ in range(RESAMPLES)
    ]
    return np.percentile(np.array(sums) / rows, [2.5, 97.5], axis=0).T


def paired_p_values(differences: np.ndarray) -> np.ndarray:
    """For each column, the two-sided chance of so large a mean if the systems were alike.

    A randomisation test: each trial swaps the two systems' scores on a random half of the rows.
    """
    rng = np.random.default_rng(0)
    differences = differences[differences.any(axis=1)]
    # Sums that are equal may differ in their last digits.
    observed = np.abs(differences.sum(axis=0)) - 1e-9
    as_large = np.zeros(differences.shape[1])
    for _ in range(PERMUTATIONS):
        signs = rng.integers(2, size=len(differences), dtype=np.int8) * 2 - 1
        as_large += np.abs(signs @ differences) >= observed
    return (as_large + 1) / (PERMUTATIONS + 1)
