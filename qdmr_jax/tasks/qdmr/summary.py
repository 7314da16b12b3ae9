"""From row scores to the figures that are reported: means, breakdowns and a comparison."""

import collections
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from qdmr_jax.metrics import steps, uncertainty
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.pairing import Entry
from qdmr_jax.metrics.scoring import NEED_TAGGER, Scores
from qdmr_jax.tasks.qdmr.operators import operator_of


def _source(row: Entry) -> list[str]:
    """BREAK's ids open with the name of the data set that the question came from."""
    match = re.match(r"([A-Za-z][A-Za-z0-9]*)_", row.question_id)
    return [match[1] if match else "unknown"]


def _operators(row: Entry) -> set[str]:
    texts = (re.sub(r"(?i)^\s*return\b", "", step) for step in row.decomposition.split(";"))
    return {operator_of(text) for text in texts if text.strip()}


# The groups that a gold row counts in.
BREAKDOWNS: dict[str, Callable[[Entry], Iterable[Any]]] = {
    "source": _source,
    "operator": _operators,
    "steps": lambda row: [row.decomposition.count(";") + 1],
}


def summary(gold: Sequence[Entry], predictions: Sequence[str], scores: Scores) -> dict[str, Any]:
    """The content of metrics.json: each metric's mean under its name, then the details."""
    result = _means(scores.names, scores.values)
    result["empty_predictions"] = sum(map(steps.is_empty, predictions))
    result["oversized_predictions"] = sum(map(steps.is_oversized, predictions))
    if NEED_TAGGER.intersection(scores.names):
        result["tagger"] = tagger.NAME
    if "ged" in scores.names:
        result["ged_upper_bounds"] = scores.ged_is_exact.count(False)
    result["intervals"] = _intervals(scores)
    result["breakdowns"] = {name: _breakdown(gold, scores, name) for name in BREAKDOWNS}
    return result


def means_with_intervals(scores: Scores) -> dict[str, Any]:
    return _means(scores.names, scores.values) | {"intervals": _intervals(scores)}


def comparison(scores: Scores, baseline: Scores) -> dict[str, dict[str, Any]]:
    """For each metric of both, the predictions' mean less the baseline's, with a paired test."""
    names = [name for name in scores.names if name in baseline.names]
    differences = scores.columns(names) - baseline.columns(names)
    intervals = uncertainty.bootstrap_intervals(differences)
    p_values = uncertainty.paired_p_values(differences)
    return uncertainty.paired_test(names, differences.mean(axis=0), intervals, p_values)


def _means(names: Sequence[str], values: np.ndarray) -> dict[str, Any]:
    return {**dict(zip(names, values.mean(axis=0).tolist(), strict=True)), "rows": len(values)}


def _intervals(scores: Scores) -> dict[str, list[float]]:
    intervals = uncertainty.bootstrap_intervals(scores.values).tolist()
    return dict(zip(scores.names, intervals, strict=True))


def groups(gold: Sequence[Entry], breakdown: str) -> dict[Any, list[int]]:
    """The places of each group's rows, in the groups' order."""
    members = collections.defaultdict(list)
    for at, row in enumerate(gold):
        for group in BREAKDOWNS[breakdown](row):
            members[group].append(at)
    return dict(sorted(members.items()))


def _breakdown(gold: Sequence[Entry], scores: Scores, name: str) -> dict[str, Any]:
    members = groups(gold, name).items()
    return {str(group): _means(scores.names, scores.values[rows]) for group, rows in members}
