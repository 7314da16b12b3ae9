"""Lists the questions that have no label at one level, for a teacher model to parse.

    python tools/unlabelled_questions.py DATA --level low --output questions.jsonl
    qdmr-jax parse --level low --search greedy --input questions.jsonl --output labels.csv

DATA holds break/, unlabelled/ and multihop/. No question of a dev or test file is listed. The
sources that the level's dev file has come first, so that the start of the list is of most use.
"""

import argparse
import collections
import json
from collections.abc import Iterator
from pathlib import Path

from qdmr_jax.io.tables import read_rows
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.model_labelled import words_of
from qdmr_jax.tasks.subsets import split_holdout

_FOLDERS = {"low": "QDMR", "high": "QDMR-high-level"}
_HELD_OUT = 1500  # rows of a level; a smaller slice lies within a larger
_FIRST = {"low": ("CWQ", "DROP", "NLVR2", "MULTIHOP"), "high": ("MULTIHOP", "CWQ", "DROP", "COMQA")}


def _questions(path: Path, source: str = "") -> Iterator[tuple[str, str]]:
    for row in read_rows(path, ("question_text",)):
        yield source or (row.question_id or "").partition("_")[0], row.question_text or ""


def _measuring(data: Path) -> set[tuple[str, ...]]:
    paths = [*data.glob("break/*/dev.csv"), *data.glob("break/*/test.csv")]
    paths += data.glob("multihop/*_dev.jsonl")
    return {words_of(question) for path in paths for _, question in _questions(path)}


def unseen(data: Path) -> set[tuple[str, ...]]:
    """The words of every question that a model is measured on: dev, test and held-out."""
    found = _measuring(data)
    for level in _FOLDERS:
        rows = load_break(level, str(data / "break"))
        sources = collections.Counter(row.source for row in rows.dev)
        _, held_out, _ = split_holdout(rows.train, sources, _HELD_OUT)
        found.update(words_of(row.question) for row in held_out)
    return found


def unlabelled(data: Path, level: str) -> list[tuple[str, str]]:
    """Each question, after the name of its source."""
    (other,) = (folder for name, folder in _FOLDERS.items() if name != level)
    labelled = _questions(data / "break" / _FOLDERS[level] / "train.csv")
    taken = _measuring(data) | {words_of(question) for _, question in labelled}
    found = [*_questions(data / "break" / other / "train.csv")]
    found += _questions(data / "unlabelled" / "nlvr2.jsonl", "NLVR2")
    for path in sorted(data.glob("multihop/*_train.jsonl")):
        found += _questions(path, "MULTIHOP")
    distinct = {words_of(row[1]): row for row in found if words_of(row[1]) not in taken}
    rank = {source: at for at, source in enumerate(_FIRST[level])}
    return sorted(distinct.values(), key=lambda row: rank.get(row[0], len(rank)))


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("data", type=Path)
    flags.add_argument("--level", choices=list(_FOLDERS), required=True)
    flags.add_argument("--output", type=Path, required=True)
    options = flags.parse_args()
    with options.output.open("w", encoding="utf-8") as file:
        for index, (source, question) in enumerate(unlabelled(options.data, options.level)):
            row = {"question_id": f"{source}_taught_{index}", "question_text": question}
            print(json.dumps(row), file=file)


if __name__ == "__main__":
    main()
