"""Training rows that `recipes.py` tries adding, made from other training rows."""

import collections
import random
import re
from collections.abc import Iterator, Sequence

from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph

# An entity is a step that refers to nothing. An attribute filters one step, or is read from it.
_PHRASES = {
    "entity": re.compile(r"([^#]+)"),
    "filter": re.compile(r"#\d+ that (?:is|are) ([^#]+)"),
    "property": re.compile(r"(?!(?:the )?(?:number|sum|average) of)([^#]+) of #\d+"),
}


def _whole_words(phrase: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w#]){re.escape(phrase)}(?!\w)")


def _copied_phrases(example: Example) -> Iterator[tuple[str, str]]:
    """Each entity or attribute that the graph copies from the question, after its kind."""
    for step in example.graph.steps:
        for kind, pattern in _PHRASES.items():
            match = pattern.fullmatch(step)
            if match and _whole_words(match[1]).search(example.question):
                yield kind, match[1]


def swapped(rows: Sequence[Example]) -> Iterator[Example]:
    """Each row with one phrase replaced by one of its kind, from a row of the same source."""
    chance, pools = random.Random(0), collections.defaultdict(list)
    for row in rows:
        for kind, phrase in _copied_phrases(row):
            pools[row.source, kind].append(phrase)
    for row in rows:
        if phrases := list(_copied_phrases(row)):
            kind, phrase = chance.choice(phrases)
            old, new = _whole_words(phrase), chance.choice(pools[row.source, kind])
            question, *steps = (
                new.join(old.split(text)) for text in (row.question, *row.graph.steps)
            )
            yield Example(f"{row.question_id}_swapped", question, Graph(tuple(steps)))


def marked_as_high(row: Example) -> Example:
    """A model that writes both levels must be told which one is wanted."""
    return Example(row.question_id, f"high level: {row.question}", row.graph)
