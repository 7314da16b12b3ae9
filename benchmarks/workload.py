"""What both sides of the speed benchmark share: the data, the clock and the arithmetic."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qdmr_jax.io.tables import read_rows

BATCH_SIZE = 32
TRAINING_STEPS = 12
SINGLE_QUESTIONS = 24

# GFLOP in BART-base's dense layers, forwards, for one token.
QUESTION_TOKEN = 2 * 6 * 14 * 768**2 / 1e9  # with the keys and values for cross-attention
OUTPUT_TOKEN = 2 * 6 * 14 * 768**2 / 1e9
FULL_SOFTMAX = 2 * 50265 * 768 / 1e9
QUESTION_TOKENS = 17.5  # on average, in both train and dev


class Setup(NamedTuple):
    data: str
    questions: int
    scratch: str
    backbone: str
    model: str | None
    has_bfloat16: bool = False  # in hardware

    def rows(self, split: str) -> list[tuple[str, str]]:
        path = Path(self.data, "QDMR", f"{split}.csv")
        return [
            (" ".join(str(row.question_text).split()), " ".join(str(row.decomposition).split()))
            for row in read_rows(path, ["question_text", "decomposition"])
        ]

    def dev_questions(self, count: int | None = None) -> list[str]:
        return [question for question, _ in spread(self.rows("dev"), count or self.questions)]


def spread(items: list[Any], count: int) -> list[Any]:
    """The middle item of each of `count` equal parts."""
    return [items[(2 * part + 1) * len(items) // (2 * count)] for part in range(count)]


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def serve(jobs: Mapping[str, Callable[..., dict[str, float]]]) -> None:
    """Runs the job that speed.py names, and prints its figures."""
    name, *arguments = sys.argv[1].split(":")
    print(json.dumps(jobs[name](Setup(**json.loads(sys.argv[2])), *arguments)))
