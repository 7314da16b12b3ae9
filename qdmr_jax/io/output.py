"""Result files that are either whole or absent, and CSV whose text stays text."""

import contextlib
import csv
import io
import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, TextIO

from qdmr_jax.errors import InputError
from qdmr_jax.io.cells import escape_formula

# These look like plain files when the shell has redirected them to one.
_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")


def refuse_url(path: str | Path) -> None:
    """`Path` would take gs://bucket/run for a folder named `gs:`, on a disk that may not last."""
    if (url := re.match(r"([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", str(path))) and not Path(
        path
    ).exists():
        raise InputError(
            f"cannot write {url[1]}://{url[2]}: it is a URL; name a local path, "
            "or mount the bucket and name its folder"
        )


def resolve_target(path: str | Path) -> Path | None:
    """The file that `path` stands for, or None for a pipe or a device. Refuses a bad one."""
    refuse_url(path)
    given = Path(path)
    if given.is_dir() or str(path).endswith("/"):
        raise InputError(f"cannot write {path}: it is a folder; name a file")
    if str(given).startswith(_DESCRIPTORS) or (given.exists() and not given.is_file()):
        return None
    target = given.resolve()  # A link stays a link.
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {target.parent}; create it")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"cannot write {path}: it is read-only; choose another path")
    return target


@contextlib.contextmanager
def atomic_text(path: str | Path) -> Iterator[TextIO]:
    """Opens a UTF-8 file that takes the place of `path` only if the block ends without error.

    A target that cannot be written is refused on entry. Pipes and devices are written directly.
    """
    target = resolve_target(path)
    if target is None:
        with _open(Path(path), "a", path) as stream:
            yield stream
        return
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    _open(partial, "x", path).close()
    # The text waits in memory, so that a process that is killed leaves no hidden file behind.
    partial.unlink()
    text = io.StringIO(newline="")
    yield text
    try:
        with _open(partial, "x", path) as file:
            if target.exists():
                shutil.copymode(target, partial)
            file.write(text.getvalue())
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

    def __init__(
        self, file: TextIO, columns: Sequence[str], separator: str = ",", has_header: bool = True
    ) -> None:
        self._columns = tuple(columns)
        self._writer = csv.writer(file, delimiter=separator)
        if has_header:
            self._writer.writerow(map(escape_formula, self._columns))

    def write(self, row: Mapping[str, object]) -> None:
        """Writes the row's value for each column. None is an empty cell; numbers stay numbers."""
        values = (row[column] for column in self._columns)
        self._writer.writerow(escape_formula(v) if isinstance(v, str) else v for v in values)
