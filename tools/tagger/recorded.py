"""The reference evaluators' recorded answers, and the rows that are held out of a fit."""

import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qdmr_jax.io.tables import Row, read_rows
from qdmr_jax.metrics.english.tokens import Word, masked, step_tokens
from qdmr_jax.metrics.steps import raw_steps

Labels = dict[str, tuple[Word, ...]]


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        yield from map(json.loads, file)


def words_of(row: dict[str, Any]) -> tuple[Word, ...]:
    return tuple(
        Word(lemma, tag, dependency in ("compound", "amod"), head)
        for _, lemma, _, tag, dependency, head in row["tokens"]
    )


def dev_rows(data: Path) -> dict[str, Row]:
    rows = read_rows(data / "break" / "QDMR" / "dev.csv", ["question_id", "decomposition"])
    return {row.question_id or "": row for row in rows}


def is_held_out(question_id: str) -> bool:
    return zlib.crc32(question_id.encode()) % 5 == 0


def held_out_texts(data: Path) -> set[str]:
    """Every step of a held-out row, gold or predicted, even those that other rows have too."""
    texts = [row.decomposition for key, row in dev_rows(data).items() if is_held_out(key)]
    for name in ("dev_pairs.jsonl", "test_forms.jsonl"):
        rows = json_lines(data / "metrics" / name)
        texts += [row["prediction"] for row in rows if is_held_out(row["question_id"])]
    for name in ("example_labels.csv", "example_predictions.csv"):
        texts += [r.decomposition for r in read_rows(data / "metrics" / name, ["decomposition"])]
    return {masked(step_tokens(step)) for text in texts for step in raw_steps(text or "")}
