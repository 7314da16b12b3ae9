"""A workdir's `decoded/`: a finished run's predictions on its report split, and their scores.

Those on each of `report.files` are in `decoded/files/NAME/`.
"""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qdmr_jax.io.output import CsvWriter, atomic_text
from qdmr_jax.io.split_files import file_names
from qdmr_jax.storage.progress import Progress

DECODED = "decoded"
PREDICTIONS = "predictions.csv"
SCORES = "scores.json"
_UNFINISHED = "unfinished.json"

Request = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Decoded:
    """The content of scores.json."""

    request: Request
    step: int  # of the checkpoint that was decoded
    split: str
    rows: int
    rows_digest: str  # the same for two runs if their rows can be paired
    rows_validated: int  # those that also helped to choose the checkpoint
    caveat: str
    code: dict[str, Any]
    scores: dict[str, float]
    contributions: dict[str, list[float]]  # see ReportSplit.contributions


def request_of(config: Mapping[str, Any], progress: Progress) -> Request | None:
    """What a run with this flattened config should have decoded by its end; None for nothing."""
    if "report.search" not in config:  # the first release decoded nothing
        return None
    limit = config["report.max_examples"]
    limit = config["eval.max_examples"] if limit is None else limit
    if limit == 0:
        return None
    chosen = {"search": config["report.search"], "split": config["report.split"]}
    return chosen | {"max_examples": limit, "last_step": progress.step}


def requests_of(config: Mapping[str, Any], progress: Progress) -> list[Request]:
    """`request_of`, and then the same for each further file."""
    if (first := request_of(config, progress)) is None:
        return []
    return [first, *(first | {"file": name} for name in file_names(config.get("report.files")))]


def _folder(workdir: Path, request: Request) -> Path:
    return workdir / DECODED / "files" / request["file"] if "file" in request else workdir / DECODED


def _answer_to(request: Request, path: Path) -> dict[str, Any] | None:
    """None if the file is absent or damaged, or answers another request."""
    try:
        content = json.loads(path.read_bytes())
        return content if content["request"] == request else None
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return None


def read_decoded(workdir: Path, request: Request) -> Decoded | None:
    content = _answer_to(request, _folder(workdir, request) / SCORES) or {}
    names = [field.name for field in dataclasses.fields(Decoded)]
    is_whole = all(name in content for name in names)
    return Decoded(*(content[name] for name in names)) if is_whole else None


def is_owed(workdir: Path, config: Mapping[str, Any], progress: Progress) -> bool:
    """Whether a run whose training is over has yet to decode."""
    return not all(is_answered(workdir, request) for request in requests_of(config, progress))


def is_answered(workdir: Path, request: Request) -> bool:
    has_predictions = (_folder(workdir, request) / PREDICTIONS).exists()
    return has_predictions and read_decoded(workdir, request) is not None


def read_unfinished(workdir: Path, request: Request) -> list[Any]:
    """The rows that an interrupted attempt got through."""
    return (_answer_to(request, _folder(workdir, request) / _UNFINISHED) or {}).get("rows", [])


def write_unfinished(workdir: Path, request: Request, rows: Sequence[Any]) -> None:
    (folder := _folder(workdir, request)).mkdir(parents=True, exist_ok=True)
    with atomic_text(folder / _UNFINISHED) as file:
        file.write(json.dumps({"request": request, "rows": rows}))


def write_decoded(workdir: Path, decoded: Decoded, table: Sequence[Mapping[str, Any]]) -> None:
    """The scores are removed first and written last, so they vouch for the predictions."""
    (folder := _folder(workdir, decoded.request)).mkdir(parents=True, exist_ok=True)
    (folder / SCORES).unlink(missing_ok=True)
    with atomic_text(folder / PREDICTIONS) as file:
        writer = CsvWriter(file, list(table[0]) if table else ["question_id"])
        for row in table:
            writer.write(row)
    with atomic_text(folder / SCORES) as file:
        file.write(json.dumps(vars(decoded)) + "\n")
    (folder / _UNFINISHED).unlink(missing_ok=True)
