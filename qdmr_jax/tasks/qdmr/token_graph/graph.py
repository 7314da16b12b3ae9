"""The token graph: a question's tokens, 21 more, and tagged edges between them."""

import collections
import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from qdmr_jax.metrics.english.tokenizer import tokenize

SPAN, DUPLICATE = "span", "duplicate"
SEPARATOR, DUP, DUM = "[RSC]", "[DUP]", "[DUM]"
# Words that steps often use and questions leave unsaid.
STORED_WORDS = (
    *("height", "population", "size", "elevation", "flights"),
    *("objects", "price", "date", "true", "false"),
)
APPENDED = (SEPARATOR, *STORED_WORDS, *[DUP] * 5, *[DUM] * 5)
# The tokenizer cuts brackets off, so no question has these tokens.
MARKERS = frozenset([SEPARATOR, DUP, DUM])

_TAG = re.compile(r"(\w+)(?:-(\w+))?(?:\[([\w,]+)\])?")


class Tag(NamedTuple):
    """The parts of a tag such as "boolean-sub[logical_and,true]". "span" has only the first."""

    operator: str
    argument: str
    properties: tuple[str, ...]

    @classmethod
    @functools.cache
    def read(cls, tag: str) -> "Tag":
        if not (parts := _TAG.fullmatch(tag)):
            raise ValueError(f"{tag!r} is no edge's tag")
        return cls(parts[1], parts[2] or "", tuple(parts[3].split(",")) if parts[3] else ())

    @property
    def name(self) -> str:
        return f"{self.operator}-{self.argument}"


class Edge(NamedTuple):
    source: int
    target: int
    tag: str


class TokenGraph(NamedTuple):
    tokens: tuple[str, ...]
    edges: tuple[Edge, ...]

    def classes(self) -> dict[tuple[int, int], str]:
        """What a model predicts for each pair that has edges: their tags, joined by "&"."""
        tags = collections.defaultdict(list)
        for source, target, tag in sorted(self.edges):
            tags[source, target].append(tag)
        return {pair: "&".join(listed) for pair, listed in tags.items()}


def split_classes(classes: Iterable[tuple[int, int, str]]) -> tuple[Edge, ...]:
    """Undoes `TokenGraph.classes`."""
    return tuple(Edge(i, j, tag) for i, j, joined in classes for tag in joined.split("&"))


def graph_tokens(question: str) -> tuple[str, ...]:
    return (*tokenize(question), *APPENDED)
