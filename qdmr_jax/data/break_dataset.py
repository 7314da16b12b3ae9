"""BREAK, or a user's data in its form, prepared by TFDS and read through Grain."""

import contextlib
import dataclasses
import io
import logging
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import filelock
import grain
import tensorflow_datasets as tfds

from qdmr_jax.cache import cache_dir
from qdmr_jax.data import break_files
from qdmr_jax.data.example import Example
from qdmr_jax.data.tables import read_rows
from qdmr_jax.errors import InputError
from qdmr_jax.qdmr.graph import Graph

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class BreakData:
    """The well-formed examples in file order, and how many rows of each split were skipped."""

    train: grain.MapDataset[Example]
    dev: grain.MapDataset[Example]
    fingerprint: str
    skipped: dict[str, int]


class _InMemory(grain.MapDataset[Example]):
    """Iterates without Grain's reader threads, which cost far more than a look-up in a list."""

    def __len__(self) -> int:
        return len(self._parent)

    def __getitem__(self, index: Any) -> Any:
        return self._parent[index]

    def __iter__(self) -> grain.DatasetIterator[Example]:
        unthreaded = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
        return self.to_iter_dataset(unthreaded).__iter__()


class QdmrBreak(tfds.core.GeneratorBasedBuilder):
    """BREAK (Wolfson et al., TACL 2020), with a config for each level."""

    # Raise this when the same files would give other records: prepared data is kept by version.
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=level, description=folder)
        for level, folder in break_files.LEVEL_FOLDERS.items()
    ]

    def __init__(self, *, files: Mapping[str, Path], **kwargs: Any) -> None:
        self._files = files
        super().__init__(file_format="array_record", **kwargs)

    def _info(self) -> tfds.core.DatasetInfo:
        columns = ("question_id", "question", "decomposition")
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict({name: tfds.features.Text() for name in columns}),
            homepage="https://github.com/allenai/Break",
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, dict[str, str]]]]:
        return {split: self._generate_examples(split) for split in self._files}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, str]]]:
        path = self._files[split]
        kept, skipped = 0, []
        for index, row in enumerate(read_rows(path, ("question_text", "decomposition"))):
            question_id = row.question_id or f"{split}-{index + 1}"
            question = " ".join((row.question_text or "").split())
            try:
                if not question:
                    raise InputError("the question is empty")
                graph = Graph.from_text(row.decomposition or "")
            except InputError as error:
                skipped.append(f"{question_id!r} (line {row.line}): {error}")
                continue
            kept += 1
            yield (
                index,
                {"question_id": question_id, "question": question, "decomposition": str(graph)},
            )
        if not kept:
            first = f", starting with {skipped[0]}" if skipped else ""
            raise InputError(f"{path} has no usable row{first}; add questions with decompositions")
        self.info.metadata[split] = {"kept": kept, "skipped": skipped}


def load_break(level: str, data_dir: str | None) -> BreakData:
    """Loads one level ("low" or "high") from `data_dir`, or else from the official archive."""
    if level not in break_files.LEVEL_FOLDERS:
        raise InputError(f"BREAK has no level {level!r}; choose low or high")
    cache = cache_dir().absolute() / "datasets"
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {cache}: {error.strerror}; set QDMR_JAX_CACHE to a writable folder"
        ) from None
    source = Path(data_dir).expanduser() if data_dir else break_files.official_folder(cache)
    files = break_files.find_files(source, level)
    fingerprint = break_files.content_hash(files)
    folder = cache / f"{level}-{fingerprint}-v{QdmrBreak.VERSION}"
    with filelock.FileLock(f"{folder}.lock"), _quiet_tfds():
        try:
            splits, skipped = _open(folder, level, files)
        except Exception:  # Absent or damaged, which TFDS and array_record report in many ways.
            _prepare(folder, level, files, fingerprint)
            splits, skipped = _open(folder, level, files)
    for split, reasons in skipped.items():
        for reason in reasons:
            logger.warning("Skipped %s row %s", split, reason)
    counts = {split: len(reasons) for split, reasons in skipped.items()}
    return BreakData(splits["train"], splits["dev"], fingerprint, counts)


def _prepare(folder: Path, level: str, files: Mapping[str, Path], fingerprint: str) -> None:
    """Builds beside `folder` and renames, so that a killed process leaves nothing to be reused."""
    partial = Path(f"{folder}.partial")
    for leftover in (folder, partial):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        QdmrBreak(files=files, config=level, data_dir=partial).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=1)
        )
        if break_files.content_hash(files) != fingerprint:
            raise InputError(f"the data in {files['train'].parent} changed while being read; rerun")
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _open(
    folder: Path, level: str, files: Mapping[str, Path]
) -> tuple[dict[str, grain.MapDataset[Example]], dict[str, list[str]]]:
    """Each split's examples, and the reason for each of its skipped rows."""
    builder = QdmrBreak(files=files, config=level, data_dir=folder)
    splits, skipped = {}, {}
    for split in files:
        kept, skipped[split] = (builder.info.metadata[split][key] for key in ("kept", "skipped"))
        source = builder.as_data_source(split)
        # BREAK is a few megabytes. Decoding it now finds any damage, and spares each epoch.
        examples = [_to_example(record) for record in source.__getitems__(range(len(source)))]
        if len(examples) != kept:
            raise RuntimeError(f"{folder} holds {len(examples)} {split} rows instead of {kept}")
        splits[split] = _InMemory(grain.MapDataset.source(examples))
    return splits, skipped


def _to_example(record: Mapping[str, bytes]) -> Example:
    graph = Graph.from_text(record["decomposition"].decode())
    return Example(record["question_id"].decode(), record["question"].decode(), graph)


@contextlib.contextmanager
def _quiet_tfds() -> Iterator[None]:
    """TFDS prints to standard output, draws bars on standard error and logs through absl."""
    absl = logging.getLogger("absl")
    was_disabled, absl.disabled = absl.disabled, True
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        absl.disabled = was_disabled
