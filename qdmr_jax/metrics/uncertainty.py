"""Intervals and tests for means over rows. Seeded, so that a rerun prints the same figures."""

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Statistic = Callable[[np.ndarray], np.ndarray]

RESAMPLES = 2000
PERMUTATIONS = 10_000


def bootstrap_intervals(values: np.ndarray, statistic: Statistic | None = None) -> np.ndarray:
    """The 95% interval, (metrics, 2), of the columns' means, or of a statistic of their sums."""
    rng, rows = np.random.default_rng(0), len(values)
    sums = [
        np.bincount(rng.integers(rows, size=rows), minlength=rows) @ values
        for _ in range(RESAMPLES)
    ]
    figures = [statistic(total) if statistic else total / rows for total in sums]
    with warnings.catch_warnings(action="ignore"):  # A statistic may be undefined on every sample.
        return np.nanpercentile(figures, [2.5, 97.5], axis=0).T


def paired_p_values(differences: np.ndarray, statistic: Statistic = np.asarray) -> np.ndarray:
    """For each column, the two-sided chance of so large a mean if the systems were alike.

    A randomisation test: each trial swaps the two systems' scores on a random half of the rows.
    `statistic` turns the columns' sums into the differences that are tested.
    """
    rng = np.random.default_rng(0)
    differences = differences[differences.any(axis=1)]
    # Sums that are equal may differ in their last digits.
    observed = np.abs(statistic(differences.sum(axis=0))) - 1e-9
    as_large = np.zeros(len(observed))
    for _ in range(PERMUTATIONS):
        signs = rng.integers(2, size=len(differences), dtype=np.int8) * 2 - 1
        as_large += np.abs(statistic(signs @ differences)) >= observed
    return (as_large + 1) / (PERMUTATIONS + 1)


def paired_test(
    names: Sequence[str], differences: np.ndarray, intervals: np.ndarray, p_values: np.ndarray
) -> dict[str, dict[str, Any]]:
    """The `comparison` of metrics.json."""
    columns = zip(names, differences.tolist(), intervals.tolist(), p_values.tolist(), strict=True)
    return {
        name: {"difference": difference, "interval": interval, "p_value": p_value}
        for name, difference, interval, p_value in columns
        if not math.isnan(difference)
    }
