"""A data folder's training and dev files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from qdmr_jax.errors import InputError

SPLITS = ("train", "dev")
_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl")


def check_folder(data_dir: Path) -> None:
    if not data_dir.is_dir():
        raise InputError(f"{data_dir} is not a folder; set --config.data.dir to the data's folder")


def find_splits(folder: Path, prefix: str = "", usual_suffix: str = ".csv") -> dict[str, Path]:
    """Each split's file, named in any case. Empty if there is no training file."""
    files: dict[str, Path] = {}
    for split in SPLITS:
        names = {f"{prefix}{split}{suffix}".lower() for suffix in _SUFFIXES}
        found = sorted(at for at in folder.glob("*") if at.name.lower() in names and at.is_file())
        if len(found) > 1:
            raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
        if not found and files:
            raise InputError(
                f"{folder} has no {prefix}{split}{usual_suffix}; "
                "add one, with the training file's columns"
            )
        if not found:
            break
        files[split] = found[0]
    return files


def content_hash(files: Mapping[str, Path]) -> str:
    """A hash of the files' bytes, the same wherever they lie."""
    digest = hashlib.sha256()
    for split in SPLITS:
        with files[split].open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
