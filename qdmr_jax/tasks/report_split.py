"""The rows that a finished run is reported on, and how every metric is figured from them."""

import abc
import dataclasses
import hashlib
import math
from collections.abc import Sequence
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class ReportSplit(abc.ABC):
    """A metric need not be a mean over rows: each row gives tallies, and it reads their sums."""

    name: str
    rows: Sequence[Any]  # in a fixed order, of which any beginning is a fair sample
    caveat: str = ""  # why its scores cannot be set beside the paper's
    weights: Sequence[float] | None = None

    @abc.abstractmethod
    def tally(self, results: Sequence[Any], rows: Sequence[Any]) -> list[list[float]]:
        """The tallies of each row's parse."""

    @abc.abstractmethod
    def figures(self, sums: np.ndarray) -> dict[str, float]:
        """Each metric, as a fraction; NaN for one that none of the summed rows counts for."""

    def digest(self, count: int) -> str:
        """The same for two runs only if their first `count` rows can be paired."""
        weights = None if self.weights is None else list(map(float, self.weights[:count]))
        return hashlib.sha256(ascii([list(self.rows[:count]), weights]).encode()).hexdigest()[:16]

    def contributions(self, tallies: np.ndarray) -> dict[str, np.ndarray]:
        """For each metric, a value a row: their mean is the metric, and their spread its error.

        These are the jackknife's pseudo-values. For a plain mean they are the rows' own scores;
        they let BLEU and weighted means be tested in the same way.
        """
        count = len(tallies)
        if self.weights is not None:
            weights = np.array(self.weights[:count])
            tallies = tallies * (weights / weights.mean())[:, None]
        sums = tallies.sum(axis=0)
        whole = {name: value for name, value in self.figures(sums).items() if not math.isnan(value)}
        without = [self.figures(sums - row) for row in tallies] if count > 1 else [whole]
        found = {}
        for name, value in whole.items():
            others = np.nan_to_num([figures[name] for figures in without], nan=value)
            found[name] = value + (count - 1) * (others.mean() - others)
        return found
