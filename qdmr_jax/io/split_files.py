"""A data folder's training and dev files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from qdmr_jax.errors import InputError

SPLITS = ("train", "dev")
_PLAIN = (".csv", ".tsv", ".json", ".jsonl")
# These count only if there is no plain file, which often lies beside the one it was made from.
_OTHERS = (".ndjson", ".parquet", ".xlsx", *(f"{suffix}.gz" for suffix in (*_PLAIN, ".ndjson")))


def check_folder(data_dir: Path) -> None:
    if not data_dir.is_dir():
        raise InputError(f"{data_dir} is not a folder; set --config.data.dir to the data's folder")


def file_names(listed: str | None) -> list[str]:
    """The distinct names between the commas."""
    return list(dict.fromkeys(filter(None, map(str.strip, (listed or "").split(",")))))


def find_splits(
    folder: Path, prefix: str = "", usual_suffix: str = ".csv", needs_dev: bool = True
) -> dict[str, Path]:
    """Each split's file, named in any case. Empty if there is no training file."""
    files: dict[str, Path] = {}
    for split in SPLITS:
        found = _named(folder, prefix + split, _PLAIN) or _named(folder, prefix + split, _OTHERS)
        if len(found) > 1:
            raise InputError(f"{folder} has both {found[0].name} and {found[1].name}; keep one")
        if not found and files and needs_dev:
            raise InputError(
                f"{folder} has no {prefix}{split}{usual_suffix}; "
                "add one, with the training file's columns"
            )
        if not found:
            break
        files[split] = found[0]
    return files


def _named(folder: Path, stem: str, suffixes: tuple[str, ...]) -> list[Path]:
    names = {f"{stem}{suffix}".lower() for suffix in suffixes}
    return sorted(at for at in folder.glob("*") if at.name.lower() in names and at.is_file())


def content_hash(files: Mapping[str, Path]) -> str:
    """A hash of the files' bytes, the same wherever they lie."""
    digest = hashlib.sha256()
    for split in filter(files.__contains__, SPLITS):
        with files[split].open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]
