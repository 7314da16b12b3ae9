"""What an epoch holds: real rows, weighted by source, and model-labelled ones."""

import dataclasses
import hashlib
from collections.abc import Sequence

from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.tasks.prepared import Dataset
from qdmr_jax.tasks.qdmr.dataset import texts_beside
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.model_labelled import model_labelled


@dataclasses.dataclass(frozen=True)
class Mixture:
    rows: Sequence[tuple[Example, float]]  # each with how often an epoch has it, never 0
    real_rows: int
    fingerprint: str  # of the data's files, and of whatever else decided the rows


def _model_labelled(data: Dataset[Example], config: ConfigDict) -> list[Example]:
    options = config.data
    if not options.model_labelled:
        return []
    if options.level != "low":
        raise InputError("model-labelled examples are low-level; set data.model_labelled to 0")
    known = [example.question for split in (data.train, data.dev) for example in split]
    known += texts_beside(options.level, options.dir, "test.csv")
    return model_labelled(options.model_labelled, known)


def mix(train: Sequence[Example], data: Dataset[Example], config: ConfigDict) -> Mixture:
    options, repeats = config.data, config.data.repeats
    listed: set[str] = set()
    if repeats.prerelease != 1:
        listed.update(texts_beside(options.level, options.dir, "prerelease_ids.txt"))

    def repeats_of(example: Example) -> float:
        factor = repeats.prerelease if example.question_id in listed else 1
        return factor * repeats.get(example.source.lower(), 1.0)

    real = [(example, times) for example in train if (times := repeats_of(example))]
    made = _model_labelled(data, config)
    fingerprint = data.fingerprint
    if besides := [*sorted(listed), *(f"{row.question} {row.graph}" for row in made)]:
        fingerprint += "+" + hashlib.sha256("\n".join(besides).encode()).hexdigest()[:8]
    return Mixture([*real, *((example, 1.0) for example in made)], len(real), fingerprint)
