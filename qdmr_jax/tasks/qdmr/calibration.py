"""From a graph's log-probability to the chance that it is right, by Platt scaling."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

MIN_ROWS = 100  # a fit to fewer could be further off than no fit
# BREAK's golds drop words too, so a fit alone might not count an omission against a graph.
_LEAST_OMISSION = 0.5


def _terms(log_prob: ArrayLike, omits: ArrayLike) -> np.ndarray:
    """What each of a Calibration's fields multiplies."""
    below_zero = np.minimum(log_prob, -1e-7)  # float32 rounds a very sure graph's to 0
    log_odds = below_zero - np.log(-np.expm1(below_zero))
    terms = log_odds, 1.0, -np.log(-below_zero), -np.asarray(omits, float)
    return np.stack(np.broadcast_arrays(*terms), axis=-1)


class Calibration(NamedTuple):
    """A line over the log-odds. By default a faithful graph keeps the model's probability."""

    slope: float = 1.0
    intercept: float = 0.0
    tail: float = 0.0  # the slope over -log(-log_prob), which falls slowly for unlikely graphs
    omission: float = 1.0  # taken off the log-odds of a graph that omits a word that matters

    def confidence(self, log_prob: float, omits: bool = False) -> float:
        return float(np.exp(-np.logaddexp(0, -_terms(log_prob, omits) @ self)))

    @classmethod
    def fit(
        cls, log_probs: np.ndarray, is_right: np.ndarray, weights: np.ndarray, omits: ArrayLike = 0
    ) -> Self:
        """The likeliest curve that does not fall, so that a better graph is never less sure."""
        from scipy.optimize import minimize  # slow to import, and parsing does not need it

        terms, right = _terms(log_probs, omits), is_right.sum()
        # Platt's targets, which keep the line finite when the verdicts can be told apart.
        target = np.where(is_right, (right + 1) / (right + 2), 1 / (len(is_right) - right + 2))

        def loss(curve: np.ndarray) -> float:
            logits = terms @ curve
            return np.average(np.logaddexp(0, logits) - target * logits, weights=weights)

        bounds = ((0, None), (None, None), (0, None), (_LEAST_OMISSION, None))
        return cls(*minimize(loss, (0.0, 0.0, 0.0, 1.0), bounds=bounds).x.tolist())

    def to_scores(self) -> dict[str, float]:
        """Kept among a validation's scores, a calibration stays with the weights it was fit to."""
        return {f"calibration_{name}": value for name, value in self._asdict().items()}

    @classmethod
    def from_scores(cls, scores: Mapping[str, Any]) -> Self:
        stored = {name: scores.get(f"calibration_{name}") for name in cls._fields}
        return cls(**{name: float(value) for name, value in stored.items() if value is not None})
