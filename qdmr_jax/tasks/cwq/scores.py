"""HSP's metrics: logical form accuracy, and BLEU-4 and ROUGE-L of the sub-questions.

BLEU is not a mean over rows, so each row gives counts, and each figure is a function of their sums.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from qdmr_jax.metrics.steps import MAX_CHARACTERS
from qdmr_jax.tasks.cwq import sparql
from qdmr_jax.tasks.cwq.representations import words

QUERY_METRICS = ("logical_form_accuracy",)
DR_METRICS = ("bleu_4", "rouge_l")
METRICS = (*QUERY_METRICS, *DR_METRICS)


class _Words:
    """ROUGE's own tokenizer would drop all but ASCII letters and digits."""

    tokenize = staticmethod(str.split)


@functools.cache
def _scorers() -> tuple[Any, Any]:
    from rouge_score.rouge_scorer import RougeScorer  # takes a second to import
    from sacrebleu import BLEU

    return BLEU(tokenize="none", effective_order=True), RougeScorer(["rougeL"], tokenizer=_Words())


def _capped(prediction: str) -> str:
    return prediction if len(prediction) <= MAX_CHARACTERS else ""


def row_counts(query: str, gold_normal_query: str, dr: str, gold_dr: str) -> list[float]:
    """Without a gold DR, a row counts for the query alone. An oversized prediction is a miss."""
    counts = [1.0, float(sparql.normalise(_capped(query)) == gold_normal_query)]
    if not gold_dr:
        return counts + [0.0] * 12
    bleu, rouge = _scorers()
    dr = " ".join(words(_capped(dr).lower()))
    grams, overlap = bleu.sentence_score(dr, [gold_dr]), rouge.score(gold_dr, dr)["rougeL"].fmeasure
    return [*counts, 1.0, overlap, grams.sys_len, grams.ref_len, *grams.counts, *grams.totals]


def figures(sums: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    """The named metrics, as fractions; NaN for one that no row counts for."""
    rows, right, rows_with_dr, overlap, length, gold_length, *grams = sums.tolist()
    found = {"logical_form_accuracy": right / rows, **dict.fromkeys(DR_METRICS, math.nan)}
    if rows_with_dr:
        bleu = _scorers()[0].compute_bleu(grams[:4], grams[4:], round(length), round(gold_length))
        found |= {"bleu_4": min(bleu.score / 100, 1.0), "rouge_l": overlap / rows_with_dr}
    return {name: found[name] for name in names}
