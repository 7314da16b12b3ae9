"""BREAK, or a user's data in its form."""

import functools
from pathlib import Path
from typing import ClassVar

import tensorflow_datasets as tfds

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import Row, read_rows
from qdmr_jax.tasks.prepared import Dataset, QuestionsBuilder, datasets_dir, load_prepared
from qdmr_jax.tasks.qdmr import archive
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph


class QdmrBreak(QuestionsBuilder):
    """BREAK (Wolfson et al., TACL 2020), with a config for each level."""

    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name=level, description=folder)
        for level, folder in archive.LEVEL_FOLDERS.items()
    ]
    HOMEPAGE = "https://github.com/allenai/Break"
    LABEL_COLUMN = "decomposition"
    LABELS = ("decomposition",)

    def _labels(self, row: Row) -> dict[str, str]:
        return {"decomposition": str(Graph.from_text(row.decomposition or ""))}


def _example(question_id: str, question: str, decomposition: str) -> Example:
    return Example(question_id, question, Graph.from_text(decomposition))


def _files(level: str, data_dir: str | None, needs_dev: bool) -> dict[str, Path]:
    if level not in archive.LEVEL_FOLDERS:
        raise InputError(f"BREAK has no level {level!r}; choose low or high")
    folder = Path(data_dir) if data_dir else archive.official_folder(datasets_dir())
    return archive.find_files(folder.expanduser(), level, needs_dev)


def load_break(level: str, data_dir: str | None, needs_dev: bool = True) -> Dataset[Example]:
    """Loads one level ("low" or "high") from `data_dir`, or else from the official archive."""
    files = _files(level, data_dir, needs_dev)
    builder = functools.partial(QdmrBreak, config=level)
    return load_prepared(f"{level}-v{QdmrBreak.VERSION}", builder, files, _example)


def texts_beside(level: str, data_dir: str | None, name: str) -> list[str]:
    """The questions or lines of a file that may lie beside the training file, named in any case."""
    folder = _files(level, data_dir, needs_dev=False)["train"].parent
    return [
        (row.question_text or "").strip()
        for path in sorted(folder.iterdir())
        if path.name.lower() == name
        for row in read_rows(path, ("question_text",))
    ]
