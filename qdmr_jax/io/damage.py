"""What to tell the user about a model's file that cannot be read."""

import textwrap
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.io.printable import printable

_LFS_POINTER = b"version https://git-lfs"


def one_line(cause: object) -> str:
    """For words that come from a file, which may be a stranger's."""
    return printable(textwrap.shorten(str(cause), 200, placeholder=" ..."))


def damaged(path: Path, cause: object) -> InputError:
    if not path.is_file():
        return InputError(f"{path} is missing; restore it")
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            return InputError(
                f"{path} is a git-lfs pointer, not the file itself; run `git lfs pull` in the "
                "clone that it came from"
            )
    mend = "copy or export it again"
    if path.parent.parent.name == "snapshots":  # the Hub's cache, where a name links to the data
        mend = f"delete {path.resolve()} to have it fetched again"
    return InputError(f"{path} is damaged ({one_line(cause)}); {mend}")
