"""The forms in which `qdmr-jax parse` writes its results."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from qdmr_jax.data.output import CsvWriter, atomic_text
from qdmr_jax.errors import InputError
from qdmr_jax.inference.results import Decomposition

Writer = Callable[[Decomposition], object]

_CSV_COLUMNS = ("question_id", "question_text", "decomposition", "log_prob", "confidence", "error")


def _printable(text: str) -> str:
    """Shows control characters as escapes, so that a question cannot drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _print_steps(result: Decomposition) -> None:
    lines = [result.question_text]
    if result.error:
        lines.append(f"  refused: {result.error}")
    for rank, graph in enumerate((result, *result.alternatives), start=1):
        if result.alternatives:
            lines.append(f" [{rank}] confidence {graph.confidence:.3f}")
        lines += [f"  {number}. {step.text}" for number, step in enumerate(graph.steps, start=1)]
    print(*map(_printable, lines), sep="\n")


def _json_writer(file: TextIO) -> Writer:
    return lambda result: print(json.dumps(result.to_dict(), ensure_ascii=False), file=file)


def _csv_writer(file: TextIO) -> Writer:
    table = CsvWriter(file, _CSV_COLUMNS)
    return lambda result: table.write(result.to_dict() | {"decomposition": str(result)})


@contextlib.contextmanager
def open_output(path: str | None, as_json: bool) -> Iterator[Writer]:
    if path is None:
        yield _json_writer(sys.stdout) if as_json else _print_steps
        return
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".jsonl"):
        raise InputError(f"cannot tell the format of {path}; end its name in .csv or .jsonl")
    if suffix == ".csv" and as_json:
        raise InputError(f"--json does not go with {path}; end its name in .jsonl")
    with atomic_text(path) as file:
        yield _csv_writer(file) if suffix == ".csv" else _json_writer(file)
