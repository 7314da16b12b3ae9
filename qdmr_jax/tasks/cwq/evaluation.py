"""Scores a file of predictions against ComplexWebQuestions' rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.metrics import uncertainty
from qdmr_jax.metrics.pairing import Entry, name_rows
from qdmr_jax.metrics.steps import MAX_CHARACTERS
from qdmr_jax.tasks.cwq.scores import DR_METRICS, QUERY_METRICS, figures, row_counts
from qdmr_jax.tasks.qdmr.evaluation import Scored


def applicable_metrics(gold: Sequence[Entry], predictions: Sequence[Entry]) -> tuple[str, ...]:
    """A model need not have every stage, nor a gold file every column."""
    has_dr = all(any(row.decomposition for row in rows) for rows in (gold, predictions))
    has_query = any(row.sparql for row in predictions) or not has_dr
    return QUERY_METRICS * has_query + DR_METRICS * has_dr


class CwqEvaluation:
    """A gold row's `sparql` is its normal form, and its `decomposition` its DR, if it has one."""

    def __init__(self, gold: Sequence[Entry], types: Sequence[str], names: tuple[str, ...]) -> None:
        if unlabelled := [row for row in gold if not row.sparql]:
            raise InputError(f"no query in {name_rows(unlabelled)}; give each row its sparql")
        self._has_dr = np.array([bool(row.decomposition) for row in gold])
        if set(names) & set(DR_METRICS) and not self._has_dr.any():
            raise InputError(
                "no row has the machine_question and webqsp_question that give its sub-questions; "
                f"score without {' and '.join(DR_METRICS)}"
            )
        self.gold, self.names, self._types = gold, names, np.array(types)

    def _vector(self, sums: np.ndarray) -> np.ndarray:
        return np.array(list(figures(sums, self.names).values()))

    def _group(self, counts: np.ndarray) -> dict[str, Any]:
        found = figures(counts.sum(axis=0), self.names)
        known = {name: None if math.isnan(value) else value for name, value in found.items()}
        return known | {"rows": len(counts)}

    def score(self, predictions: Sequence[Entry]) -> Scored:
        counts = np.array(
            [
                row_counts(row.sparql, gold.sparql, row.decomposition, gold.decomposition)
                for row, gold in zip(predictions, self.gold, strict=True)
            ]
        )
        sizes = [max(len(row.sparql), len(row.decomposition)) for row in predictions]
        by_type = {
            str(kind): self._group(counts[self._types == kind]) for kind in np.unique(self._types)
        }
        summary = self._group(counts) | {
            "empty_predictions": sizes.count(0),
            "oversized_predictions": sum(size > MAX_CHARACTERS for size in sizes),
            "intervals": self._intervals(counts),
            "breakdowns": {"type": by_type},
        }
        if set(self.names) & set(DR_METRICS):
            summary["rows_without_sub_questions"] = int((~self._has_dr).sum())
        rows = [self._group(row[None]) for row in counts]
        return Scored(summary, {name: [row[name] for row in rows] for name in self.names}, counts)

    def compare(self, scored: Scored, baseline: Scored) -> dict[str, dict[str, Any]]:
        def gap(both: np.ndarray) -> np.ndarray:
            return np.subtract(*map(self._vector, np.split(both, 2)))

        def swapped_gap(difference: np.ndarray) -> np.ndarray:
            return gap(np.concatenate([total + difference, total - difference]) / 2)

        both = np.hstack([scored.values, baseline.values])
        total = (scored.values + baseline.values).sum(axis=0)
        intervals = uncertainty.bootstrap_intervals(both, gap)
        p_values = uncertainty.paired_p_values(scored.values - baseline.values, swapped_gap)
        return uncertainty.paired_test(self.names, gap(both.sum(axis=0)), intervals, p_values)

    def groups(self, breakdown: str) -> dict[str, list[int]]:
        kinds = np.unique(self._types)
        return {str(kind): np.flatnonzero(self._types == kind).tolist() for kind in kinds}

    def part(self, scored: Scored, rows: list[int]) -> Scored:
        counts = scored.values[rows]
        return Scored(self._group(counts) | {"intervals": self._intervals(counts)}, {}, counts)

    def _intervals(self, counts: np.ndarray) -> dict[str, list[float]]:
        intervals = uncertainty.bootstrap_intervals(counts, self._vector).tolist()
        named = zip(self.names, intervals, strict=True)
        return {name: ends for name, ends in named if not math.isnan(ends[0])}
