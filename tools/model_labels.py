"""Joins a level's files in labels/ to their questions, for `data.extra`.

    python tools/model_labels.py DATA --level low --output taught.csv

DATA holds break/, unlabelled/ and multihop/. A row whose question it lacks is counted and left out.
"""

import argparse
import csv
import hashlib
from collections.abc import Iterator
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.tasks.qdmr.model_labelled import words_of

LABELS = Path(__file__).parents[1] / "labels"

_COLUMNS = ("question_id", "question_text", "decomposition")
_QUESTION_FILES = ("break/*/train.csv", "unlabelled/*.jsonl", "multihop/*_train.jsonl")


def key_of(question: str) -> str:
    """Stands for a data set's question, since those are not ours to give out."""
    return hashlib.sha256(" ".join(words_of(question)).encode()).hexdigest()[:12]


def labelled_rows(data: Path, folder: Path) -> Iterator[tuple[str, str, str]]:
    """Each row's id, its question or "" if `data` lacks it, and its decomposition."""
    questions = {
        key_of(row.question_text): row.question_text
        for pattern in _QUESTION_FILES
        for path in sorted(data.glob(pattern))
        for row in read_rows(path, ("question_text",))
        if row.question_text
    }
    for path in sorted(folder.glob("*.csv.gz")):
        for row in read_rows(path, _COLUMNS):
            name = row.question_id or ""
            question = row.question_text or questions.get(name.rpartition("_")[2], "")
            yield name, question, row.decomposition or ""


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("data", type=Path)
    flags.add_argument("--level", choices=("low", "high"), required=True)
    flags.add_argument("--output", type=Path, required=True)
    options = flags.parse_args()
    if not options.data.is_dir():
        flags.error(f"{options.data} is not a folder")
    try:
        rows = list(labelled_rows(options.data, LABELS / options.level))
    except InputError as error:
        flags.error(str(error))
    kept = [row for row in rows if row[1]]
    with options.output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *kept])
    print(f"{len(kept)} rows; {options.data} lacks the questions of {len(rows) - len(kept)} more")


if __name__ == "__main__":
    main()
