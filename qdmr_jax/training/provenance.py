"""Which code made a model."""

import functools
import hashlib
import subprocess
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parents[1]


def _git(folder: Path, *arguments: str) -> str:
    """Git's answer. Empty if it has none, or there is no git."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        answer = subprocess.run(command, capture_output=True, timeout=20, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return answer.stdout.decode(errors="replace").strip()


def _source_hash(package: Path) -> str:
    """Leaves out the configs, whose values a run records anyway."""
    digest = hashlib.sha256()
    names = (path.relative_to(package) for path in package.rglob("*.py") if path.is_file())
    for name in sorted(name.as_posix() for name in names if name.parts[0] != "configs"):
        digest.update(ascii(name).encode() + hashlib.sha256((package / name).read_bytes()).digest())
    return digest.hexdigest()[:16]


@functools.cache
def code_version(package: Path = _PACKAGE) -> dict[str, Any]:
    """A hash of the source; in a checkout, also its commit and whether it was edited since."""
    version: dict[str, Any] = {"source_hash": _source_hash(package)}
    # An installed copy may lie inside another project's repository, which does not track it.
    if _git(package, "ls-files", "__init__.py") and (commit := _git(package, "rev-parse", "HEAD")):
        version |= {"commit": commit, "edited": bool(_git(package, "status", "--porcelain", "."))}
    return version
