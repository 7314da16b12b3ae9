"""An output file that is written a window at a time, and that a later run can finish."""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from qdmr_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Progress:
    """What is safely on disk."""

    job: dict[str, Any]  # all that the rows depend on
    rows: int = 0
    refused: int = 0
    digest: str = ""  # of the input's rows so far
    size: int = 0  # in bytes


class PartialOutput:
    """The folder TARGET.partial: the rows so far, in the target's format, and their `Progress`."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self.folder = target.with_name(f"{target.name}.partial")
        self._rows = self.folder / f"rows{''.join(target.suffixes[-2:])}"
        self._record, self._draft, self._lock = (
            self.folder / name for name in ("progress.json", "progress.new", "lock")
        )

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Keeps other runs out. On leaving, the folder goes unless it holds finished rows."""
        lock = FileLock(self._lock)
        try:
            self.folder.mkdir(exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"another run is writing {self._target}; wait for it, or choose another --output"
            ) from None
        except OSError as error:
            raise InputError(
                f"cannot write {self.folder}: {error.strerror}; choose another path"
            ) from None
        try:
            yield
        finally:
            lock.release()
            if not self._record.exists():
                with contextlib.suppress(OSError):  # Files that are not ours stay.
                    for file in (self._rows, self._draft, self._lock):
                        file.unlink(missing_ok=True)
                    self.folder.rmdir()

    def saved(self) -> Progress | None:
        """None if there is nothing sound to go on from."""
        with contextlib.suppress(OSError, ValueError, TypeError):
            progress = Progress(**json.loads(self._record.read_bytes()))
            if self._rows.stat().st_size >= progress.size:
                return progress
        return None

    def append(self, data: bytes, progress: Progress) -> Progress:
        """Writes after the first `progress.size` bytes, and then records that it has."""
        if not progress.size:
            self._record.unlink(missing_ok=True)  # It describes the rows that are about to go.
        progress = dataclasses.replace(progress, size=self._write(data, progress.size))
        with self._draft.open("w", encoding="utf-8") as file:
            json.dump(dataclasses.asdict(progress), file)
            file.flush()
            os.fsync(file.fileno())
        self._draft.replace(self._record)
        return progress

    def finish(self, data: bytes, progress: Progress) -> None:
        """Writes the last bytes, and puts the file in the target's place."""
        self._write(data, progress.size)
        self._rows.replace(self._target)
        self._record.unlink(missing_ok=True)

    def _write(self, data: bytes, start: int) -> int:
        with self._rows.open("ab") as file:
            if self._target.exists():
                shutil.copymode(self._target, self._rows)
            file.truncate(start)  # A run that was killed may have written more than it recorded.
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        return start + len(data)
