"""Data sets prepared by TFDS, kept by their files' content, and read through Grain."""

import abc
import contextlib
import dataclasses
import io
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import filelock
import grain
import tensorflow_datasets as tfds

from qdmr_jax.cache_folder import cache_dir
from qdmr_jax.errors import InputError
from qdmr_jax.io.split_files import SPLITS, content_hash
from qdmr_jax.io.tables import Row, read_rows

logger = logging.getLogger(__name__)

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Dataset(Generic[T]):
    """The well-formed examples in file order, and how many rows of each split were skipped."""

    train: grain.MapDataset[T]
    dev: grain.MapDataset[T]
    fingerprint: str
    skipped: dict[str, int]


class _InMemory(grain.MapDataset[T]):
    """Iterates without Grain's reader threads, which cost far more than a look-up in a list."""

    def __len__(self) -> int:
        return len(self._parent)

    def __getitem__(self, index: Any) -> Any:
        return self._parent[index]

    def __iter__(self) -> grain.DatasetIterator[T]:
        unthreaded = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
        return self.to_iter_dataset(unthreaded).__iter__()


class QuestionsBuilder(tfds.core.GeneratorBasedBuilder):
    """Questions with labels, all text.

    Raise a builder's VERSION when the same files would give other records.
    """

    HOMEPAGE: ClassVar[str]
    LABEL_COLUMN: ClassVar[str]  # that the files must have
    LABELS: ClassVar[tuple[str, ...]]  # that a record has, after question_id and question

    def __init__(self, *, files: Mapping[str, Path], **kwargs: Any) -> None:
        self.files = files
        super().__init__(file_format="array_record", **kwargs)

    @abc.abstractmethod
    def _labels(self, row: Row) -> dict[str, str]:
        """Raises InputError for a row that is to be skipped."""

    def _info(self) -> tfds.core.DatasetInfo:
        columns = ("question_id", "question", *self.LABELS)
        return tfds.core.DatasetInfo(
            builder=self,
            features=tfds.features.FeaturesDict({name: tfds.features.Text() for name in columns}),
            homepage=self.HOMEPAGE,
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Iterator[tuple[int, dict[str, str]]]]:
        return {split: self._generate_examples(split) for split in self.files}

    def _generate_examples(self, split: str) -> Iterator[tuple[int, dict[str, str]]]:
        path = self.files[split]
        kept, skipped = 0, []
        place = "row" if path.suffix.lower() == ".json" else "line"
        for index, row in enumerate(read_rows(path, ("question_text", self.LABEL_COLUMN))):
            question_id = row.question_id or f"{split}-{index + 1}"
            question = " ".join((row.question_text or "").split())
            try:
                if not question:
                    raise InputError("the question is empty")
                labels = self._labels(row)
            except InputError as error:
                skipped.append(f"{question_id!r} ({place} {row.line}): {error}")
                continue
            kept += 1
            yield index, {"question_id": question_id, "question": question, **labels}
        if not kept:
            first = f", starting with {skipped[0]}" if skipped else ""
            raise InputError(f"{path} has no usable row{first}; add questions with their labels")
        self.info.metadata[split] = {"kept": kept, "skipped": skipped}


def datasets_dir() -> Path:
    cache = cache_dir().absolute() / "datasets"
    try:
        cache.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot create {cache}: {error.strerror}; set QDMR_JAX_CACHE to a writable folder"
        ) from None
    return cache


def load_prepared(
    name: str,
    builder: Callable[..., QuestionsBuilder],
    files: Mapping[str, Path],
    example: Callable[..., T],
) -> Dataset[T]:
    """`name` must change with the builder's version. `example` takes a record's fields."""
    fingerprint = content_hash(files)
    folder = datasets_dir() / f"{name}-{fingerprint}"
    with filelock.FileLock(f"{folder}.lock"), _quiet_tfds():
        try:
            splits, skipped = _open(builder(files=files, data_dir=folder), example)
        except Exception:  # Absent or damaged, which TFDS and array_record report in many ways.
            _prepare(folder, builder, files, fingerprint)
            splits, skipped = _open(builder(files=files, data_dir=folder), example)
    for split, reasons in skipped.items():
        if reasons:
            rows = f"{len(reasons)} {split} row{'s' * (len(reasons) > 1)}"
            logger.warning(
                "Skipped %s: %s", rows, _listed(reasons, folder / f"skipped-{split}.txt")
            )
    counts = {split: len(reasons) for split, reasons in skipped.items()}
    return Dataset(splits["train"], splits["dev"], fingerprint, counts)


def _listed(reasons: list[str], file: Path) -> str:
    """The first reason, and where to read the others."""
    if len(reasons) == 1:
        return reasons[0]
    with contextlib.suppress(OSError):  # the cache may be read-only
        file.write_text("\n".join(reasons) + "\n", encoding="utf-8")
        return f"{reasons[0]}, and others listed in {file}"
    return f"{reasons[0]}, and others"


def _prepare(
    folder: Path,
    builder: Callable[..., QuestionsBuilder],
    files: Mapping[str, Path],
    fingerprint: str,
) -> None:
    """Builds beside `folder` and renames, so that a killed process leaves nothing to be reused."""
    partial = Path(f"{folder}.partial")
    for leftover in (folder, partial):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        builder(files=files, data_dir=partial).download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False, num_shards=1)
        )
        if content_hash(files) != fingerprint:
            raise InputError(f"the data in {files['train'].parent} changed while being read; rerun")
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _open(
    builder: QuestionsBuilder, example: Callable[..., T]
) -> tuple[dict[str, grain.MapDataset[T]], dict[str, list[str]]]:
    """Each split's examples, and the reason for each of its skipped rows."""
    splits: dict[str, grain.MapDataset[T]] = {}
    skipped = {}
    for split in SPLITS:
        if split not in builder.files:  # there is no dev file
            splits[split] = _InMemory(grain.MapDataset.source([]))
            continue
        kept, skipped[split] = (builder.info.metadata[split][key] for key in ("kept", "skipped"))
        source = builder.as_data_source(split)
        # These data sets are a few megabytes. Decoding now finds any damage, and spares each epoch.
        examples = [
            example(**{name: text.decode() for name, text in record.items()})
            for record in source.__getitems__(range(len(source)))
        ]
        if len(examples) != kept:
            raise RuntimeError(f"{builder.data_dir} has {len(examples)} {split} rows, not {kept}")
        splits[split] = _InMemory(grain.MapDataset.source(examples))
    return splits, skipped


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
