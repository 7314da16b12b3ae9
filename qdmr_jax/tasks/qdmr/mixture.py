"""What an epoch holds: real rows, weighted by source, and model-labelled ones."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.tasks.prepared import Dataset
from qdmr_jax.tasks.qdmr.dataset import texts_beside
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.model_labelled import constraint_examples, model_labelled, words_of

logger = logging.getLogger(__name__)


class Mixture(NamedTuple):
    rows: Sequence[tuple[Example, float]]  # each with how often an epoch has it, never 0
    real_rows: int
    fingerprint: str  # of the data's files, and of whatever else decided the rows
    added: Sequence[Example]  # the constraint examples and extra rows, whose words count too


def untrained_questions(
    train: Sequence[Example], data: Dataset[Example], level: str, folder: str | None
) -> list[str]:
    """Those of dev, of test, and of the training file's rows that are left out of `train`."""
    trained = {(row.question_id, row.question) for row in train}
    left_out = [row for row in data.train if (row.question_id, row.question) not in trained]
    return [row.question for row in (*left_out, *data.dev)] + texts_beside(
        level, folder, "test.csv"
    )


def extra_rows(path: str | None, untrained: Sequence[str]) -> list[Example]:
    """A file's rows, but for those with an untrained question. Others may get a second label."""
    if path is None:
        return []
    taken, examples = set(map(words_of, untrained)), []
    for row in read_rows(Path(path).expanduser(), ("question_text", "decomposition")):
        question = " ".join((row.question_text or "").split())
        try:
            graph = Graph.from_text(row.decomposition or "")
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}; mend or remove it") from None
        if words_of(question) not in taken:
            examples.append(Example(row.question_id or f"extra-{row.line}", question, graph))
    logger.info("Added %d rows from %s", len(examples), path)
    return examples


def _besides(
    train: Sequence[Example], data: Dataset[Example], options: ConfigDict
) -> tuple[list[Example], list[Example]]:
    """The examples in the style of BREAK's sources, and then those of `Mixture.added`."""
    if not (options.model_labelled or options.constraints or options.extra):
        return [], []
    if options.model_labelled and options.level != "low":
        raise InputError("model-labelled examples are low-level; set data.model_labelled to 0")
    untrained = untrained_questions(train, data, options.level, options.dir)
    known = untrained + [example.question for example in train]
    constraints = constraint_examples(options.level, options.constraints, known)
    extra = extra_rows(options.extra, untrained)
    return model_labelled(options.model_labelled, known), constraints + extra


def mix(train: Sequence[Example], data: Dataset[Example], config: ConfigDict) -> Mixture:
    options, repeats = config.data, config.data.repeats
    listed: set[str] = set()
    if repeats.prerelease != 1:
        listed.update(texts_beside(options.level, options.dir, "prerelease_ids.txt"))

    def repeats_of(example: Example) -> float:
        factor = repeats.prerelease if example.question_id in listed else 1
        return factor * repeats.get(example.source.lower(), 1.0)

    real = [(example, times) for example in train if (times := repeats_of(example))]
    styled, added = _besides(train, data, options)
    made = styled + added
    fingerprint = data.fingerprint
    if besides := [*sorted(listed), *(f"{row.question} {row.graph}" for row in made)]:
        fingerprint += "+" + hashlib.sha256("\n".join(besides).encode()).hexdigest()[:8]
    return Mixture([*real, *((example, 1.0) for example in made)], len(real), fingerprint, added)
