"""What the tagger reads and what it answers."""

from collections.abc import Callable
from typing import NamedTuple

from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.metrics.steps import MARKED_REFERENCE


class Word(NamedTuple):
    """One token's analysis. `tag` is a Penn Treebank tag and `head` a position in the step."""

    lemma: str
    tag: str
    is_modifier: bool  # Its dependency is "compound" or "amod".
    head: int


# Analyses a masked step, whose tokens are joined by single spaces.
Annotator = Callable[[str], tuple[Word, ...]]


def step_tokens(step: str) -> list[str]:
    """The lower-cased tokens of a raw step."""
    return tokenize(step.lower())


def masked(tokens: list[str]) -> str:
    """The text that the tagger sees: a noun stands in for each reference."""
    return " ".join(
        "objects" if token[0] == "@" and MARKED_REFERENCE.fullmatch(token) else token
        for token in tokens
    )
