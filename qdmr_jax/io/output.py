"""Result files that are either whole or absent, and CSV whose text stays text."""

import contextlib
import csv
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, TextIO

from qdmr_jax.errors import InputError
from qdmr_jax.io.cells import escape_formula

# These look like plain files when the shell has redirected them to one.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


@contextlib.contextmanager
def atomic_text(path: str | Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file that takes the place of `path` only if the block ends without error.

    A target that cannot be written is refused on entry. Pipes and devices are written directly.
    """
    given = Path(path)
    if given.is_dir() or str(path).endswith("/"):
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if str(given).startswith(_DESCRIPTORS) or (given.exists() and not given.is_file()):
        with _open(given, "a", path) as stream:
            yield stream
        return
    target = given.resolve()  # A link stays a link.
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {target.parent}; create it")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only; choose another path")
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    file = _open(partial, "x", path)
    try:
        with file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def _open(file: Path, mode: Literal["a", "x"], shown: str | Path) -> TextIO:
    try:
        # A command line that is not UTF-8 brings surrogates, which must not end the run.
        return file.open(mode, encoding="utf-8", errors="backslashreplace", newline="")
    except OSError as error:
        raise InputError(f"cannot write {shown}: {error.strerror}; choose another path") from None


class CsvWriter:
    """Writes a header at once, then rows that `read_rows` reads back to the same texts."""

    def __init__(self, file: TextIO, columns: Sequence[str]) -> None:
        self._columns = tuple(columns)
        self._writer = csv.writer(file)
        self._writer.writerow(map(escape_formula, self._columns))

    def write(self, row: Mapping[str, object]) -> None:
        """Writes the row's value for each column. None is an empty cell; numbers stay numbers."""
        values = (row[column] for column in self._columns)
        self._writer.writerow(escape_formula(v) if isinstance(v, str) else v for v in values)
