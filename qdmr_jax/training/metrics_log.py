"""metrics.jsonl and the TensorBoard events."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from qdmr_jax.errors import InputError
from qdmr_jax.storage.progress import scalars

METRICS = "metrics.jsonl"


def _whole_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with the offset of its end. A crash or a full disk can leave part of a line."""
    end = 0
    for line in path.read_bytes().splitlines(keepends=True) if path.exists() else ():
        end += len(line)
        with contextlib.suppress(ValueError):
            record = json.loads(line)
            if line.endswith(b"\n") and isinstance(record, dict) and "step" in record:
                yield end, record


def read_metrics(workdir: Path) -> list[dict[str, Any]]:
    return [record for _, record in _whole_lines(workdir / METRICS)]


class MetricsLog:
    """Writes as it is called. SummaryWriter's thread would die on a full disk, and hang the run."""

    def __init__(self, workdir: Path) -> None:
        self._workdir, self._path = workdir, workdir / METRICS
        self._board: EventsWriter | None = None

    def start_after(self, step: int) -> None:
        """Forgets the later steps, which are about to be run again."""
        ends = [end for end, record in _whole_lines(self._path) if record["step"] <= step]
        with self._explaining_failure():
            with self._path.open("ab") as file:
                file.truncate(max(ends, default=0))
            (folder := self._workdir / "tensorboard").mkdir(exist_ok=True)
            self._board = EventsWriter(str(folder.resolve() / "events"), f".{time.time_ns()}")
            self._add_event(step + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, step: int, values: dict[str, Any]) -> None:
        with self._explaining_failure():
            with self._path.open("a") as file:
                file.write(json.dumps({"step": step, **values}) + "\n")
                file.flush()
                os.fsync(file.fileno())  # the line must outlast any checkpoint that follows it
            for name, value in scalars(values).items():
                self._add_event(step, summary=scalar(name, value))

    def _add_event(self, step: int, **content: Any) -> None:
        assert self._board, "start_after comes first"
        self._board.write_event(Event(wall_time=time.time(), step=step, **content))
        self._board.flush()

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot write the logs in {self._workdir} ({error.strerror}); the checkpoints "
                "are intact, so make room and run the same command again"
            ) from error

    def close(self) -> None:
        if self._board:
            with contextlib.suppress(OSError):  # a failed write has been reported already
                self._board.close()
