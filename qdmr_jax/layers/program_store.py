"""A folder of compiled programs and their weights. It only saves time, so no fault is an error."""

import contextlib
import hashlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from qdmr_jax.cache_folder import cache_dir

MAX_BYTES = 2**30
_CHECKSUM_BYTES = 32


def path_of(key: str) -> Path:
    return cache_dir() / "programs" / key


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def read(key: str) -> bytes | None:
    """None unless the entry is whole: loading a damaged program could crash, or miscalculate."""
    try:
        stored = path_of(key).read_bytes()
    except OSError:
        return None
    mark_used(path_of(key))
    content = stored[_CHECKSUM_BYTES:]
    return content if stored[:_CHECKSUM_BYTES] == _checksum(key, content) else None


def mark_used(path: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(path)  # for `trim`


def write(key: str, content: bytes) -> None:
    with writing(key) as partial:
        partial.write_bytes(_checksum(key, content) + content)


@contextlib.contextmanager
def writing(key: str) -> Iterator[Path]:
    """A file to write, which then becomes the entry."""
    partial = path_of(f"{key}.{secrets.token_hex(4)}.partial")
    with contextlib.suppress(OSError):
        partial.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds code that is run
    with contextlib.suppress(OSError):
        try:
            yield partial
            partial.replace(path_of(key))
        finally:
            partial.unlink(missing_ok=True)
    trim(partial.parent)


def trim(folder: Path) -> None:
    """Deletes the files that were used longest ago, until the rest fit in MAX_BYTES."""
    with contextlib.suppress(OSError):  # as when another process is trimming too
        files, total = {path: path.stat() for path in folder.iterdir()}, 0
        for path in sorted(files, key=lambda path: files[path].st_mtime_ns, reverse=True):
            total += files[path].st_size
            if total > MAX_BYTES:
                path.unlink()
