"""The forms in which `qdmr-jax parse` writes its results."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TextIO

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import CsvWriter, atomic_text
from qdmr_jax.io.printable import printable
from qdmr_jax.outputs import Decomposition

Writer = Callable[[Decomposition], object]


def _print_steps(result: Decomposition) -> None:
    print(result.pretty())


def _json_writer(file: TextIO) -> Writer:
    # JSON escapes only the controls below U+0020, and a terminal obeys others too.
    return lambda result: print(
        printable(json.dumps(result.to_dict(), ensure_ascii=False)), file=file
    )


def _csv_writer(file: TextIO, result_type: type[Decomposition]) -> Writer:
    cells = result_type(question_text="")._cells()
    columns = ("question_id", "question_text", *cells, "log_prob", "confidence", "error")
    table = CsvWriter(file, columns)
    return lambda result: table.write(result.to_dict() | result._cells())


@contextlib.contextmanager
def open_output(path: str | None, as_json: bool) -> Iterator[Callable[[type], Writer]]:
    """Refuses a bad path at once. The writer can be made when the type of the results is known."""
    if path is None:
        yield lambda _: _json_writer(sys.stdout) if as_json else _print_steps
        return
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".jsonl"):
        raise InputError(f"cannot tell the format of {path}; end its name in .csv or .jsonl")
    if suffix == ".csv" and as_json:
        raise InputError(f"--json does not go with {path}; end its name in .jsonl")
    with atomic_text(path) as file:
        yield lambda kind: _csv_writer(file, kind) if suffix == ".csv" else _json_writer(file)
