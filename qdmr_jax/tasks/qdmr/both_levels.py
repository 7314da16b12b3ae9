"""Adds the other level's rows to an epoch, for a model that writes both levels."""

import collections
import dataclasses
import hashlib
from collections.abc import Sequence

from ml_collections import ConfigDict

from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.mixture import Mixture, extra_rows, untrained_questions
from qdmr_jax.tasks.qdmr.model_labelled import constraint_examples, words_of
from qdmr_jax.tasks.subsets import split_holdout


def with_other_level(
    mixture: Mixture, validation: Sequence[Example], config: ConfigDict
) -> Mixture:
    """Each level holds rows out, and a held-out question is trained on at neither."""
    options, level = config.data, "high" if config.data.level == "low" else "low"
    data = load_break(level, options.dir)
    sources = collections.Counter(example.source for example in data.dev)
    train, held_out, _ = split_holdout(data.train, sources, config.eval.holdout_rows)
    untrained = untrained_questions(train, data, level, options.dir)
    known = untrained + [example.question for example in train]
    made = constraint_examples(level, options.constraints, known)
    made += extra_rows(options.other_extra, untrained)
    other = [dataclasses.replace(example, level=level) for example in (*train, *made)]
    times = [options.other_level] * len(train) + [options.other_made] * len(made)
    barred = {words_of(example.question) for example in (*validation, *held_out)}
    rows = [*mixture.rows, *zip(other, times, strict=True)]
    text = "\n".join([data.fingerprint, *(f"{row.question} {row.graph}" for row in made)])
    return Mixture(
        [(row, times) for row, times in rows if times and words_of(row.question) not in barred],
        mixture.real_rows + len(train),
        f"{mixture.fingerprint}+{hashlib.sha256(text.encode()).hexdigest()[:8]}",
        [*mixture.added, *other],
    )
