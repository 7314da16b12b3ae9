"""What both sides of the speed benchmark share: the data, the clock and the arithmetic."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import stand_in

from qdmr_jax.io.tables import read_rows

BATCH_SIZE = stand_in.BASE.batch_size
TRAINING_STEPS = 12
SINGLE_QUESTIONS = 24

# GFLOP in BART-base's dense layers, forwards, for one token.
QUESTION_TOKEN = 2 * 6 * 14 * 768**2 / 1e9  # with the keys and values for cross-attention
OUTPUT_TOKEN = 2 * 6 * 14 * 768**2 / 1e9
FULL_SOFTMAX = 2 * 50265 * 768 / 1e9
QUESTION_TOKENS = 17.5  # on average, in both train and dev


class Setup(NamedTuple):
    data: str | None  # None for made-up rows
    questions: int
    scratch: str
    backbone: str | None  # None for random weights
    model: str | None
    has_bfloat16: bool = False  # in hardware
    is_reduced: bool = False

    @property
    def size(self) -> stand_in.Size:
        return stand_in.REDUCED if self.is_reduced else stand_in.BASE

    @property
    def precision(self) -> str:
        """XLA on CPU lacks bfloat16 kernels for the accelerator's path."""
        return "float32" if self.is_reduced else "auto"

    def rows(self, split: str, level: str = "low") -> list[tuple[str, str]]:
        if self.data is None:
            return stand_in.made_up_rows(self.size.rows)
        path = Path(self.data, "QDMR" if level == "low" else "QDMR-high-level", f"{split}.csv")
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


def run_alone(command: list[str], cache: Path, **env: str) -> tuple[str, float, float]:
    """The command's output, its seconds, and its peak memory in GB."""
    started, env = time.perf_counter(), os.environ | env | {"QDMR_JAX_CACHE": str(cache)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command[:3])}")
    return output, time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def run_jobs(script: str, jobs: Sequence[str], setup: Setup, **env: str) -> dict[str, Any]:
    """Each job's figures, from one process. A job is a function of the script, and its argument."""
    path, settings = Path(__file__).with_name(script), json.dumps(setup._asdict())
    command = [sys.executable, str(path), ",".join(jobs), settings]
    output, _, memory = run_alone(command, Path(setup.scratch, "cache"), **env)
    found = json.loads(output.splitlines()[-1])
    return {job: figures | {"memory": memory} for job, figures in found.items()}


def serve(*functions: Callable[..., dict[str, Any]]) -> None:
    """The other end of `run_jobs`."""
    by_name, setup = {one.__name__: one for one in functions}, Setup(**json.loads(sys.argv[2]))
    found = {}
    for job in sys.argv[1].split(","):
        print(f"running {job}", file=sys.stderr, flush=True)
        name, *arguments = job.split(":")
        found[job] = figures = by_name[name](setup, *arguments)
        numbers = [f"{key} {value:.1f}" for key, value in figures.items() if type(value) is float]
        print(f"ended {job}", *numbers, sep=", ", file=sys.stderr, flush=True)
    print(json.dumps(found))
