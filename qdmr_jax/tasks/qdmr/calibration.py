"""From a graph's log-probability to the chance that it is right, by Platt scaling."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

MIN_ROWS = 100  # a fit to fewer could be further off than no fit
_SCORES = ("calibration_slope", "calibration_intercept")


def _log_odds(log_prob: ArrayLike) -> np.ndarray:
    below_zero = np.minimum(log_prob, -1e-7)  # float32 rounds a very sure graph's to 0
    return below_zero - np.log(-np.expm1(below_zero))


class Calibration(NamedTuple):
    """A line over the log-odds. The default leaves the model's probability as it is."""

    slope: float = 1.0
    intercept: float = 0.0

    def confidence(self, log_prob: float) -> float:
        return float(np.exp(-np.logaddexp(0, -self.slope * _log_odds(log_prob) - self.intercept)))

    @classmethod
    def fit(cls, log_probs: np.ndarray, is_right: np.ndarray, weights: np.ndarray) -> Self:
        """The likeliest line that does not fall, so that a better graph is never less sure."""
        from scipy.optimize import minimize  # slow to import, and parsing does not need it

        log_odds, right = _log_odds(log_probs), is_right.sum()
        # Platt's targets, which keep the line finite when the verdicts can be told apart.
        target = np.where(is_right, (right + 1) / (right + 2), 1 / (len(is_right) - right + 2))

        def loss(line: np.ndarray) -> float:
            logits = line[0] * log_odds + line[1]
            return np.average(np.logaddexp(0, logits) - target * logits, weights=weights)

        return cls(*minimize(loss, (0.0, 0.0), bounds=((0, None), (None, None))).x.tolist())

    def to_scores(self) -> dict[str, float]:
        """Kept among a validation's scores, a calibration stays with the weights it was fit to."""
        return dict(zip(_SCORES, self, strict=True))

    @classmethod
    def from_scores(cls, scores: Mapping[str, Any]) -> Self:
        return cls(*(float(scores[name]) for name in _SCORES if name in scores))
