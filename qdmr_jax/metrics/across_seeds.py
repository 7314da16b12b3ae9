"""The difference between two recipes, each trained from a few seeds and scored on the same rows.

A test over rows alone asks whether two trained models differ, and they nearly always do, even if
only their seeds did. This one asks whether the recipes differ: its error has a part for the choice
of rows and a part for the choice of seeds.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_QUANTILES = 4000
# A stride of the golden ratio pairs two lists of quantiles as if they were independent.
_SCATTERED = np.arange(_QUANTILES) * 2473 % _QUANTILES


class Difference(NamedTuple):
    mean: float
    errors: np.ndarray  # equally likely values of its standard error
    counts_seeds: bool  # false with one seed on each side, which shows nothing of their spread

    @property
    def p_value(self) -> float:
        """Two-sided."""
        return self._chance_of(self.mean)

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        margin = optimize.brentq(lambda gap: self._chance_of(gap) - 0.05, 0, 2 * self.errors.max())
        return self.mean - margin, self.mean + margin

    def _chance_of(self, gap: float) -> float:
        return float(2 * special.ndtr(-abs(gap) / self.errors).mean())


def difference(variant: np.ndarray, control: np.ndarray) -> Difference:
    """Each array is [seeds, rows], with at least two rows. Rows are paired, and seeds are not."""
    mean, errors = float(variant.mean() - control.mean()), _standard_errors(variant, control)
    return Difference(mean, errors, counts_seeds=len(variant) + len(control) > 2)


@functools.cache
def _chi_squares(freedom: int) -> np.ndarray:
    return special.chdtri(freedom, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)


def _standard_errors(variant: np.ndarray, control: np.ndarray) -> np.ndarray:
    """Few seeds or rows say little of their variance, so these span all that it could be.

    With no noise from rows this makes Student's two-sample test, and with no spread over seeds
    his paired test over rows.
    """
    rows, freedom = variant.shape[1], len(variant) + len(control) - 2
    # The floor is for systems that agree on every row.
    spread = max((variant.mean(axis=0) - control.mean(axis=0)).var(), 1e-18)
    of_rows = spread / _chi_squares(rows - 1)[_SCATTERED]
    if not freedom:
        return np.sqrt(of_rows)
    deviations = np.concatenate([side - side.mean(axis=0) for side in (variant, control)])
    of_a_run = (deviations.mean(axis=1) ** 2).sum() / _chi_squares(freedom)
    # Part of that is each run's luck on single rows, which `of_rows` holds already.
    luck = deviations.var(axis=1, ddof=1).sum() / freedom / rows
    of_seeds = np.maximum(of_a_run - luck, 0) * (1 / len(variant) + 1 / len(control))
    return np.sqrt(of_rows + of_seeds)
