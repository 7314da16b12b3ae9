"""Scores on the held-out training rows, where every choice is made, reweighted to dev's mix."""

import collections
from collections.abc import Sequence

import numpy as np

from qdmr_jax import Decomposition, metrics
from qdmr_jax.metrics.uncertainty import bootstrap_intervals, paired_p_values
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.subsets import split_holdout

METRICS = ("EM", "NormEM", "LF-EM")


class HeldOut:
    def __init__(self, data_dir: str) -> None:
        data = load_break("low", data_dir)
        mix = collections.Counter(example.source for example in data.dev)
        _, self.examples, self._weights = split_holdout(data.train, mix)
        self.questions = [example.question for example in self.examples]

    def score(self, results: Sequence[Decomposition]) -> np.ndarray:
        """[rows, metrics], scaled so that a column's plain mean is its weighted percentage."""
        verdicts = [_verdicts(*pair) for pair in zip(results, self.examples, strict=True)]
        return 100 * len(verdicts) * np.array(self._weights)[:, None] * verdicts


def _verdicts(result: Decomposition, example: Example) -> list[float]:
    prediction, gold = str(result), str(example.graph)
    return [
        metrics.exact_match(prediction, gold),
        metrics.normalized_exact_match(prediction, gold),
        metrics.logical_form_em(prediction, gold, example.question),
    ]


def print_comparison(before: np.ndarray, after: np.ndarray) -> None:
    tests = bootstrap_intervals(after - before), paired_p_values(after - before)
    for name, old, new, (low, high), p in zip(METRICS, before.T, after.T, *tests, strict=True):
        gain = f"{(new - old).mean():+.1f} ({low:+.1f} to {high:+.1f}), p = {p:.2f}"
        print(f"  {name}: {old.mean():.1f} to {new.mean():.1f}, {gain}")
