"""BREAK's five metrics, on the rows that a finished run is reported on."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from qdmr_jax.metrics.pairing import Entry
from qdmr_jax.metrics.scoring import LF_EM, METRICS, score_logical_forms, score_rows
from qdmr_jax.metrics.steps import writes_no_text
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.report_split import ReportSplit


class QdmrReportSplit(ReportSplit):
    def tally(self, results: Sequence[Any], rows: Sequence[Example]) -> list[list[float]]:
        if not rows:
            return []
        gold = [Entry(0, row.question_id, row.question, str(row.graph)) for row in rows]
        if writes_no_text(results[0]):
            forms = [result.logical_form for result in results]
            is_scored = np.array(METRICS) == LF_EM
            scores = np.where(is_scored, score_logical_forms(gold, forms).values, np.nan)
        else:
            scores = score_rows(gold, list(map(str, results)), METRICS).values
        return [[1.0, *row] for row in scores.tolist()]

    def figures(self, sums: np.ndarray) -> dict[str, float]:
        return dict(zip(METRICS, (sums[1:] / sums[0]).tolist(), strict=True))


def choose_report_split(
    config: ConfigDict,
    dev: Sequence[Example],
    validation: Sequence[Example],
    weights: Sequence[float],
    caveat: str,
) -> ReportSplit:
    """Dev, unless there is none, or the config keeps it unseen."""
    if config.report.split == "validation" or not dev:
        name = config.eval.split.replace("auto", "dev" if dev else "holdout")
        return QdmrReportSplit(name, validation, caveat, weights)
    rows = list(dev)
    random.Random(0).shuffle(rows)  # the file is sorted by source
    return QdmrReportSplit("dev", rows, caveat)
