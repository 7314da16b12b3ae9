"""A path or standard input, as bytes and as numbered lines."""

import contextlib
import gzip
import io
import os
import re
import stat
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from qdmr_jax.errors import InputError

Lines = Iterator[tuple[int, str]]

SURROGATE = re.compile("[\ud800-\udfff]")


def display_name(path: str | Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


def format_suffix(path: str | Path) -> str:
    """In lower case, and without a last ".gz"."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def is_compressed(path: str | Path) -> bool:
    return str(path).lower().endswith(".gz")


def is_stream(path: str | Path) -> bool:
    """Whether it can be read only once, and may keep its reader waiting."""
    given = Path(path)
    return str(path) == "-" or (given.exists() and not given.is_file() and not given.is_dir())


def would_overwrite(output: str | Path, source: str | Path) -> bool:
    """Whether two names mean one file, even through a link or the shell's < and >."""
    if "-" not in (output, source) and Path(output).resolve() == Path(source).resolve():
        return True
    written, read = _file_status(output, sys.stdout), _file_status(source, sys.stdin)
    return bool(written and read and os.path.samestat(written, read))


def _file_status(path: str | Path, standard: TextIO) -> os.stat_result | None:
    with contextlib.suppress(OSError, ValueError):
        status = os.fstat(standard.fileno()) if path == "-" else Path(path).stat()
        return status if stat.S_ISREG(status.st_mode) else None
    return None


@contextlib.contextmanager
def open_bytes(path: str | Path) -> Iterator[Any]:
    """A binary file. Any fault that is met while it is open gets the file's name."""
    name = display_name(path)
    try:
        if str(path) == "-":
            # Python aborts at exit if a thread is waiting on the buffered stream.
            yield getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
        else:
            with gzip.open(path) if is_compressed(path) else Path(path).open("rb") as file:
                yield file
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name}: not a whole gzip file; fetch it again, or rename it") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}; check the path") from None


@contextlib.contextmanager
def open_lines(
    path: str | Path, encoding: str | None = None, flag: str | None = None
) -> Iterator[Lines]:
    """Lines with their ends. `flag` is the one that sets the encoding, if the command has one."""
    with open_bytes(path) as raw:
        # Bad bytes pass as surrogates, so that their line can be named.
        file = io.TextIOWrapper(raw, encoding or "utf-8", errors="surrogateescape", newline="")
        try:
            yield _numbered(file, encoding or "UTF-8", flag)
        finally:
            file.detach()  # Else it would close standard input.


def _numbered(file: TextIO, encoding: str, flag: str | None) -> Lines:
    number = 1
    with contextlib.suppress(UnicodeError):
        for text in file:
            # UTF-16 without a byte-order mark decodes cleanly, with a NUL beside each letter.
            if SURROGATE.search(text) or (number == 1 and 4 * text.count("\0") > len(text)):
                break
            yield number, text.removeprefix("\ufeff")  # Files that were joined have several.
            number += 1
        else:
            return
    mend = f", or give {flag} (cp1252 for Excel's CSV, utf-16 for its Unicode Text)" if flag else ""
    raise InputError(f"line {number}: the text is not {encoding}; save the file as UTF-8{mend}")
