"""Decomposing questions into QDMR, on BREAK or on a user's rows in its form."""

import collections
import logging
import math
import random
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from ml_collections import ConfigDict

from qdmr_jax import metrics
from qdmr_jax.errors import InputError
from qdmr_jax.metrics.steps import writes_no_text
from qdmr_jax.options import POSITIVE, Option, Options, between, one_of
from qdmr_jax.tasks.base import Task
from qdmr_jax.tasks.qdmr.calibration import MIN_ROWS, Calibration
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.general_questions import general_questions
from qdmr_jax.tasks.qdmr.model_labelled import words_of
from qdmr_jax.tasks.qdmr.report_split import choose_report_split
from qdmr_jax.tasks.subsets import split_by_text, split_holdout, take_fraction

logger = logging.getLogger(__name__)

TINY_DATA = Path(__file__).parent / "tiny"

_PAPER_ROWS = 44_321
_SHOWN = {"exact_match": "EM", "logical_form_em": "LF-EM"}
_METRICS = tuple(_SHOWN)
_REPEATED_GROUPS = "academic atis clevr comqa cwq drop geo hotpot nlvr2 spider prerelease"


def _hold_out_a_fifth(rows: list[Example], size: int) -> tuple[list[Example], list[Example]]:
    train, held_out = split_by_text(rows, lambda row: " ".join(words_of(row.question)), size)
    if not held_out:
        raise InputError(
            "there are fewer than 5 different questions, too few to hold any out; add more, or set "
            "--config.eval.max_examples=0 to train without validation"
        )
    logger.info("Held out %d of the %d rows, since there is no dev file", len(held_out), len(rows))
    return train, held_out


class QdmrTask(Task):
    OPTIONS: ClassVar[Options] = {
        "data.level": Option("low", one_of("low", "high")),
        "data.model_labelled": Option(0, between(0, 200_000)),
        "data.constraints": Option(0, between(0, 50_000)),
        "data.distilled": Option(1.0, between(0, 100)),
        "data.extra": Option(None, or_none=str),
        **{
            f"data.repeats.{group}": Option(1.0, between(0, 100))
            for group in _REPEATED_GROUPS.split()
        },
        "train.finetune": Option(False),
        "eval.split": Option("dev", one_of("dev", "holdout", "auto")),
        "eval.holdout_rows": Option(1500, POSITIVE),
    }
    selection_metric = "logical_form_em"

    def __init__(self, config: ConfigDict, written: Collection[str] = ()) -> None:
        # This loads TFDS, which parsing does without.
        from qdmr_jax.tasks.qdmr.dataset import load_break

        self._level, self._split = config.data.level, config.eval.split
        limit = config.eval.max_examples
        data = load_break(self._level, config.data.dir, needs_dev=self._split != "auto")
        train, validation = list(data.train), list(data.dev)
        if self._split == "auto" and not validation and limit != 0:
            train, validation = _hold_out_a_fifth(train, config.eval.holdout_rows)
            self.held_out = validation
        if self._split == "holdout":
            sources = collections.Counter(example.source for example in validation)
            train, validation, weights = split_holdout(train, sources, config.eval.holdout_rows)
        else:
            random.Random(0).shuffle(validation)  # the file is sorted by source
            weights = [1.0] * len(validation)
        self._split = self._split.replace("auto", "holdout" if self.held_out else "dev")
        if limit != 0 and not validation:
            raise InputError(
                f"the {self._split} split is empty; set --config.eval.max_examples=0 "
                "to train without validation"
            )
        self.validation, self.weights = validation[:limit], np.array(weights[:limit])
        train = take_fraction(train, config.data.fraction)
        self.epoch, self.real_rows, self.fingerprint, added = self._mix(
            train, validation, data, config
        )
        self.training, rows = [*train, *added], len(train)
        # The paper has only the low level.
        is_comparable = rows + data.skipped["train"] == _PAPER_ROWS or config.data.level == "high"
        caveat = f" (from {rows:,} training rows, so not comparable with the paper's scores)"
        self._caveat = "" if is_comparable or config.train.finetune else caveat
        self.report_split = choose_report_split(config, data.dev, validation, weights, self._caveat)

    def _mix(
        self, train: list[Example], validation: list[Example], data: Any, config: ConfigDict
    ) -> Any:
        from qdmr_jax.tasks.qdmr.mixture import mix

        return mix(train, data, config)

    def general_questions(self, count: int) -> list[str]:
        known = (example.question for example in (*self.training, *self.held_out, *self.validation))
        return general_questions(self._level, count, known)

    def judge(self, result: Any, example: Example) -> list[float]:
        """The metrics, whether it omits a word, and its log-probability: -inf if it was refused."""
        gold = str(example.graph)
        return [
            math.nan if writes_no_text(result) else metrics.exact_match(result, gold),
            metrics.logical_form_em(result, gold, example.question),
            float(bool(result.omitted)),
            -math.inf if result.log_prob is None else result.log_prob,
        ]

    def summarise(self, judged: np.ndarray) -> dict[str, Any]:
        verdicts, (omits, log_probs), weights = judged[:, :-2], judged[:, -2:].T, self.weights
        lengths = np.array([len(example.graph.steps) for example in self.validation])

        def means(rows: np.ndarray) -> dict[str, float]:
            values = np.average(verdicts[rows], axis=0, weights=weights[rows]).tolist()
            return {n: v for n, v in zip(_METRICS, values, strict=True) if not math.isnan(v)}

        scores = means(lengths > 0)
        shown = ", ".join(f"{_SHOWN[name]} {100 * score:.1f}" for name, score in scores.items())
        logger.info("%s: %s%s", self._split, shown, self._caveat)
        by_steps = {
            str(length): {**means(lengths == length), "rows": int(rows)}
            for length, rows in zip(*np.unique(lengths, return_counts=True), strict=True)
        }
        parsed = np.isfinite(log_probs)
        if parsed.sum() >= MIN_ROWS:
            is_right = verdicts[parsed, _METRICS.index(self.selection_metric)]
            fitted = Calibration.fit(log_probs[parsed], is_right, weights[parsed], omits[parsed])
            scores |= fitted.to_scores()
        return {**scores, "by_steps": by_steps}
