"""A gold file's rows, and how predictions are scored against them: as BREAK's, or as CWQ's."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from qdmr_jax.metrics.pairing import Entry, check_gold
from qdmr_jax.metrics.scoring import METRICS, NEED_QUESTION, Scores, score_logical_forms, score_rows
from qdmr_jax.tasks.qdmr import summary

_MOST_STEPS_APART = 9  # Longer golds are too few to test by themselves.


class Scored(NamedTuple):
    summary: dict[str, Any]  # the content of metrics.json
    per_row: dict[str, list[Any]]
    values: Any  # what `compare` needs


class Evaluation(Protocol):
    gold: Sequence[Entry]
    names: tuple[str, ...]

    def score(self, predictions: Sequence[Entry]) -> Scored: ...

    def compare(self, scored: Scored, baseline: Scored) -> dict[str, dict[str, Any]]: ...

    def groups(self, breakdown: str) -> dict[str, list[int]]:
        """The places of each group's rows."""

    def part(self, scored: Scored, rows: list[int]) -> Scored:
        """The means and intervals of some rows, and what `compare` needs."""


def has_no_text(predictions: Sequence[Entry]) -> bool:
    return predictions[0].logical_form is not None


class BreakEvaluation:
    """Predictions that have only logical forms get None for every metric but LF-EM."""

    def __init__(self, gold: Sequence[Entry], names: tuple[str, ...] = METRICS) -> None:
        check_gold(gold, needs_questions=bool(NEED_QUESTION.intersection(names)))
        self.gold, self.names = gold, names

    def score(self, predictions: Sequence[Entry]) -> Scored:
        if has_no_text(predictions):
            texts = [row.logical_form or "" for row in predictions]
            scores = score_logical_forms(self.gold, texts)
        else:
            texts = [row.decomposition for row in predictions]
            scores = score_rows(self.gold, texts, self.names)
        per_row = dict(zip(scores.names, scores.values.T.tolist(), strict=True))
        if scores.ged_is_exact:
            per_row["ged_is_exact"] = [int(is_exact) for is_exact in scores.ged_is_exact]
        figures = summary.summary(self.gold, texts, scores)
        return Scored(dict.fromkeys(self.names) | figures, per_row, scores)

    def compare(self, scored: Scored, baseline: Scored) -> dict[str, dict[str, Any]]:
        return summary.comparison(scored.values, baseline.values)

    def groups(self, breakdown: str) -> dict[str, list[int]]:
        pooled: dict[str, list[int]] = {}
        for group, rows in summary.groups(self.gold, breakdown).items():
            is_long = breakdown == "steps" and group > _MOST_STEPS_APART
            pooled.setdefault(f"{_MOST_STEPS_APART + 1}+" if is_long else str(group), []).extend(
                rows
            )
        return pooled

    def part(self, scored: Scored, rows: list[int]) -> Scored:
        scores = Scores(scored.values.names, scored.values.values[rows], [])
        return Scored(dict.fromkeys(self.names) | summary.means_with_intervals(scores), {}, scores)
