"""Where BREAK's source files are: in the user's folder, or in the official archive."""

import hashlib
import http.client
import io
import logging
import shutil
import urllib.request
import zipfile
from pathlib import Path

import filelock

from qdmr_jax.errors import InputError
from qdmr_jax.io.split_files import check_folder, find_splits

ARCHIVE_URL = "https://github.com/allenai/Break/raw/master/break_dataset/Break-dataset.zip"
ARCHIVE_SHA256 = "37efea4fa1b7774d077ff0452e5e199cecba8216c12da76781010f189d1cf259"
ARCHIVE_BYTES = 15_971_078
LEVEL_FOLDERS = {"low": "QDMR", "high": "QDMR-high-level"}

_ARCHIVE_ROOT = "Break-dataset"
_TIMEOUT_SECONDS = 30

logger = logging.getLogger(__name__)


def find_files(data_dir: Path, level: str, needs_dev: bool = True) -> dict[str, Path]:
    """Each split's file, in the archive's layout or straight in the folder.

    Where no dev file is needed, `data_dir` may be the training file itself.
    """
    name = LEVEL_FOLDERS[level]
    if not needs_dev and data_dir.is_file():
        return {"train": data_dir}
    if not needs_dev and not data_dir.exists():
        raise InputError(f"{data_dir} does not exist; set --config.data.dir to a file or a folder")
    check_folder(data_dir)
    if data_dir.name != name and data_dir.name in LEVEL_FOLDERS.values():
        raise InputError(
            f"{data_dir} is not BREAK's {level} level; set --config.data.dir to the folder above"
        )
    for folder in (data_dir / name, data_dir / _ARCHIVE_ROOT / name, data_dir):
        if files := find_splits(folder, needs_dev=needs_dev):
            return files
    raise InputError(
        f"{data_dir} has neither train.csv nor {name}/train.csv; "
        f"set --config.data.dir to a folder that has one{'' if needs_dev else ', or to your file'}"
    )


def official_folder(cache: Path) -> Path:
    """The unpacked official archive, downloaded and verified on first use."""
    folder = cache / f"archive-{ARCHIVE_SHA256[:16]}"
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            with zipfile.ZipFile(io.BytesIO(_download())) as archive:
                # The lexicon files make up most of the archive, and nothing here reads them.
                archive.extractall(partial, [n for n in archive.namelist() if n.endswith(".csv")])
            partial.rename(folder)
    return folder


def _download() -> bytes:
    mend = "try again, or unpack a copy and pass its folder as --config.data.dir"
    logger.info("Downloading BREAK (%.0f MB)", ARCHIVE_BYTES / 1e6)
    try:
        with urllib.request.urlopen(ARCHIVE_URL, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read(ARCHIVE_BYTES + 1)
    except (OSError, http.client.HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise InputError(f"cannot download {ARCHIVE_URL} ({cause}); {mend}") from None
    if hashlib.sha256(content).hexdigest() != ARCHIVE_SHA256:
        raise InputError(f"the download of {ARCHIVE_URL} has the wrong checksum; {mend}")
    return content
