"""Scores many rows at once."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from qdmr_jax import metrics
from qdmr_jax.metrics import steps
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.english.tokens import masked, step_tokens
from qdmr_jax.metrics.pairing import Entry

METRICS = ("exact_match", "normalized_exact_match", "logical_form_em", "sari", "ged")
NEED_QUESTION = frozenset(["logical_form_em", "sari"])
NEED_TAGGER = frozenset(["normalized_exact_match", "ged"])

_ROWS_TAGGED_TOGETHER = 1000


@dataclasses.dataclass(frozen=True)
class Scores:
    """`values` is (rows, metrics). `ged_is_exact` is empty if GED was not asked for."""

    names: tuple[str, ...]
    values: np.ndarray
    ged_is_exact: list[bool]


def score_rows(gold: Sequence[Entry], predictions: Sequence[str], names: Sequence[str]) -> Scores:
    """Every named metric on every row."""
    pairs = list(zip(predictions, gold, strict=True))
    values = np.zeros((len(pairs), len(names)))
    ged_is_exact = []
    for at, (prediction, row) in enumerate(pairs):
        if at % _ROWS_TAGGED_TOGETHER == 0 and NEED_TAGGER.intersection(names):
            _tag_ahead(pairs[at : at + _ROWS_TAGGED_TOGETHER])
        for column, name in enumerate(names):
            if name == "ged":
                from qdmr_jax.metrics.edit_distance import distance  # SciPy is slow to load.

                values[at, column], is_exact = distance(prediction, row.decomposition)
                ged_is_exact.append(is_exact)
            else:
                question = [row.question] if name in NEED_QUESTION else []
                values[at, column] = getattr(metrics, name)(
                    prediction, row.decomposition, *question
                )
    return Scores(tuple(names), values, ged_is_exact)


def _tag_ahead(pairs: Sequence[tuple[str, Entry]]) -> None:
    texts = (text for prediction, row in pairs for text in (prediction, row.decomposition))
    raw = {step for text in texts if not steps.is_oversized(text) for step in steps.raw_steps(text)}
    tagger.shipped().prepare(masked(step_tokens(step)) for step in raw)
