"""HSP's metrics, on the rows that a finished run is reported on."""

import dataclasses
import random
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from qdmr_jax.tasks.cwq import scores
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import DR, LF
from qdmr_jax.tasks.report_split import ReportSplit


@dataclasses.dataclass(frozen=True)
class CwqReportSplit(ReportSplit):
    metrics: tuple[str, ...] = scores.METRICS

    def tally(self, results: Sequence[Any], rows: Sequence[CwqExample]) -> list[list[float]]:
        return [
            scores.row_counts(result.sparql or "", row.lf, result.decomposition or "", row.dr)
            for result, row in zip(results, rows, strict=True)
        ]

    def figures(self, sums: np.ndarray) -> dict[str, float]:
        return scores.figures(sums, self.metrics)


def dev_report_split(
    dev: Sequence[CwqExample], written: Collection[str], caveat: str
) -> ReportSplit:
    """All of dev, whatever the model writes, so that any two models' rows can be paired."""
    rows = list(dev)
    random.Random(0).shuffle(rows)
    metrics = scores.QUERY_METRICS * (LF in written) + scores.DR_METRICS * (DR in written)
    return CwqReportSplit("dev", rows, caveat, metrics=metrics)
