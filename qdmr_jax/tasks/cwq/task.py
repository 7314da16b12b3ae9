"""From a question to SPARQL, or to its sub-questions, on ComplexWebQuestions."""

import logging
import random
from collections.abc import Collection
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.io.split_files import file_names
from qdmr_jax.options import Option, Options, Rule
from qdmr_jax.tasks.base import Task
from qdmr_jax.tasks.cwq import scores
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.report_split import dev_report_split, file_report_split
from qdmr_jax.tasks.cwq.representations import DR, LF
from qdmr_jax.tasks.subsets import take_fraction

logger = logging.getLogger(__name__)

TINY_DATA = Path(__file__).parent / "tiny"

_PAPER_ROWS = 27_734
_IN_THE_FOLDER = Rule(
    lambda listed: all(Path(name).name == name for name in file_names(listed)),
    "names of files in data.dir, with commas between them",
)


class CwqTask(Task):
    OPTIONS: ClassVar[Options] = {"report.files": Option(None, _IN_THE_FOLDER, or_none=str)}

    def __init__(self, config: ConfigDict, written: Collection[str]) -> None:
        from qdmr_jax.tasks.cwq.dataset import load_cwq  # loads TFDS, which parsing does without

        data = load_cwq(config.data.dir)
        self.training = take_fraction(list(data.train), config.data.fraction)
        self.epoch = [(example, 1.0) for example in self.training]
        self.real_rows, self.fingerprint = len(self.training), data.fingerprint
        if DR in written and not any(example.dr for example in self.training):
            raise InputError(
                "no training row gives sub-questions; add machine_question, webqsp_question and "
                "compositionality_type, or use the variant no_dr"
            )
        self._metrics = scores.QUERY_METRICS if LF in written else scores.DR_METRICS
        self.selection_metric = self._metrics[0]
        validation = [example for example in data.dev if LF in written or example.dr]
        if not validation and config.eval.max_examples != 0:
            raise InputError("no dev row has a machine_question; set --config.eval.max_examples=0")
        random.Random(0).shuffle(validation)
        self.validation = validation[: config.eval.max_examples]
        caveat = "" if self.real_rows == _PAPER_ROWS else " (not comparable with the paper's)"
        self.report_split = dev_report_split(data.dev, written, caveat)
        self.report_files = {
            name: file_report_split(Path(config.data.dir, name).expanduser(), written, caveat)
            for name in file_names(config.report.files)
        }

    def judge(self, result: Any, example: CwqExample) -> list[float]:
        query, sub_questions = result.sparql or "", result.decomposition or ""
        return scores.row_counts(query, example.lf, sub_questions, example.dr)

    def summarise(self, judged: np.ndarray) -> dict[str, Any]:
        figures = scores.figures(judged.sum(axis=0), self._metrics)
        shown = ", ".join(f"{name} {100 * score:.1f}" for name, score in figures.items())
        logger.info("dev: %s%s", shown, self.report_split.caveat)
        return figures
