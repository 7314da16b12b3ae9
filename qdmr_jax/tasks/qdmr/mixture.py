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


def extra_rows(path: str | None, known: Sequence[str]) -> list[Example]:
    """A file's rows, but for those whose question the data has, in any split."""
    if path is None:
        return []
    taken, examples = set(map(words_of, known)), []
    for row in read_rows(Path(path).expanduser(), ("question_text", "decomposition")):
        question = " ".join((row.question_text or "").split())
        try:
            graph = Graph.from_text(row.decomposition or "")
        except InputError as error:
            raise InputError(f"{path}, line {row.line}: {error}; mend or remove it") from None
        if words_of(question) not in taken:
            examples.append(Example(row.question_id or f"extra-{row.line}", question, graph))
    logger.info("Added %d rows from %s, whose questions the data lacks", len(examples), path)
    return examples


def _besides(data: Dataset[Example], options: ConfigDict) -> tuple[list[Example], list[Example]]:
    """The examples in the style of BREAK's sources, and then those of `Mixture.added`."""
    if not (options.model_labelled or options.constraints or options.extra):
        return [], []
    if options.model_labelled and options.level != "low":
        raise InputError("model-labelled examples are low-level; set data.model_labelled to 0")
    known = [example.question for split in (data.train, data.dev) for example in split]
    known += texts_beside(options.level, options.dir, "test.csv")
    constraints = constraint_examples(options.level, options.constraints, known)
    return model_labelled(options.model_labelled, known), constraints + extra_rows(
        options.extra, known
    )


def mix(train: Sequence[Example], data: Dataset[Example], config: ConfigDict) -> Mixture:
    options, repeats = config.data, config.data.repeats
    listed: set[str] = set()
    if repeats.prerelease != 1:
        listed.update(texts_beside(options.level, options.dir, "prerelease_ids.txt"))

    def repeats_of(example: Example) -> float:
        factor = repeats.prerelease if example.question_id in listed else 1
        return factor * repeats.get(example.source.lower(), 1.0)

    real = [(example, times) for example in train if (times := repeats_of(example))]
    styled, added = _besides(data, options)
    made = styled + added
    fingerprint = data.fingerprint
    if besides := [*sorted(listed), *(f"{row.question} {row.graph}" for row in made)]:
        fingerprint += "+" + hashlib.sha256("\n".join(besides).encode()).hexdigest()[:8]
    return Mixture([*real, *((example, 1.0) for example in made)], len(real), fingerprint, added)
