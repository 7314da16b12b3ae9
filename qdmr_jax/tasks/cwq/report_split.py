"""HSP's metrics, on the rows that a finished run is reported on."""

import dataclasses
import random
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.tasks.cwq import scores
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import DR, LF, gold_representations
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


def file_report_split(path: Path, written: Collection[str], caveat: str) -> ReportSplit:
    """Has no rows if the model writes only sub-questions, and the file gives none."""
    if not path.is_file():
        raise InputError(f"{path.parent} has no file {path.name}; mend --config.report.files")
    rows = [
        CwqExample(
            row.question_id or str(number), row.question_text or "", **gold_representations(row)
        )
        for number, row in enumerate(read_rows(path, ("question_text", "sparql")), 1)
    ]
    if unlabelled := [row.question_id for row in rows if not row.lf]:
        raise InputError(f"{path} has no query for {unlabelled[0]!r}; give each row its sparql")
    if LF not in written and not any(row.dr for row in rows):
        rows = []
    return dataclasses.replace(dev_report_split(rows, written, caveat), name=path.name)
