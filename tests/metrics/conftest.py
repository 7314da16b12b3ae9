import gzip
import json

import pytest

from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.english.tokens import Word


def json_lines(path):
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        return [json.loads(line) for line in file]


@pytest.fixture(scope="session")
def break_rows(shared_data):
    files = [shared_data / "break" / "QDMR" / name for name in ("dev.csv", "test.csv")]
    return {row.question_id: row for file in files for row in read_rows(file, ["question_id"])}


@pytest.fixture(scope="session")
def recorded_pairs(shared_data, break_rows):
    """Changed dev golds, with the references' verdicts."""
    pairs = json_lines(shared_data / "metrics" / "dev_pairs.jsonl")
    for pair in pairs:
        row = break_rows[pair["question_id"]]
        pair.update(gold=row.decomposition, question=row.question_text)
    return pairs


@pytest.fixture(scope="session")
def recorded_forms(shared_data, break_rows):
    """Dev golds and CopyNet's test predictions, with the references' forms."""
    files = [shared_data / "metrics" / name for name in ("dev_forms.jsonl", "test_forms.jsonl")]
    forms = [form for file in files for form in json_lines(file)]
    for form in forms:
        row = break_rows[form["question_id"]]
        form.update(text=form.get("prediction", row.decomposition), question=row.question_text)
    return forms


@pytest.fixture(scope="session")
def recorded_annotations(shared_data):
    """spaCy 2.1's analysis of each masked step."""
    return {
        row["text"]: tuple(
            Word(lemma, tag, dependency in ("compound", "amod"), head)
            for _, lemma, _, tag, dependency, head in row["tokens"]
        )
        for row in json_lines(shared_data / "metrics" / "step_annotations.jsonl.gz")
    }
