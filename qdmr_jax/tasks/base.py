"""What training needs of a data set, whichever model learns from it."""

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from ml_collections import ConfigDict

from qdmr_jax.options import Options
from qdmr_jax.tasks.report_split import ReportSplit


class Task(abc.ABC):
    """Examples in one target language, and the way to score a model's attempts at them.

    An example has a `question_id` and a `question`, and the task's own fields for its label.
    """

    OPTIONS: ClassVar[Options]

    training: Sequence[Any]  # the rows from which a vocabulary may be counted
    epoch: Sequence[tuple[Any, float]]  # all that is trained on, each with how often, never 0
    real_rows: int  # of the epoch's, those that came from the data
    validation: Sequence[Any]
    report_split: ReportSplit  # what a finished run decodes
    report_files: Mapping[str, ReportSplit]  # and then these, if it has the key `report.files`
    held_out: Sequence[Any] = ()  # rows of a user's only file that were kept back to validate
    fingerprint: str  # of the data's files, and of whatever else decided the rows
    selection_metric: str  # the score that picks the best checkpoint; higher is better

    @abc.abstractmethod
    def __init__(self, config: ConfigDict, written: Collection[str]) -> None:
        """Reads the data. `written` names the fields of a label that the model writes."""

    def general_questions(self, count: int) -> list[str]:
        """Up to this many unlabelled ones, on which a fine-tuned model should stay as it was."""
        return []

    @abc.abstractmethod
    def judge(self, result: Any, example: Any) -> Sequence[float]:
        """The figures of one parse, for `summarise`."""

    @abc.abstractmethod
    def summarise(self, judged: np.ndarray) -> dict[str, Any]:
        """Scores and breakdowns by name, from the figures of each validation row. Logs them."""
