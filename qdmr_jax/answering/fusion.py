"""Joins the hits of a question and of its steps into one list."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

Hit = TypeVar("Hit")


def fuse(
    whole: Sequence[Hit], steps: Iterable[Sequence[Sequence[Hit]]], key: Callable[[Hit], Hashable]
) -> list[Hit]:
    """Every list's best hit, then every list's second, and so on, each passage once.

    `steps` holds, for each step in order, the hits of each of its searches. Summing reciprocal
    ranks would favour a passage that is middling for all steps, but each step needs its own.
    """
    lists: list[Sequence[Hit]] = []
    used: set[Hashable] = set()
    for searches in steps:
        # The passage that named a director also matches the question about that director.
        hits = [hit for hit in _in_turn(searches, key) if key(hit) not in used]
        used.update(map(key, hits[:1]))
        lists.append(hits)
    # Later steps go first: they look for what the whole question does not name.
    return _in_turn([whole, *reversed(lists)], key)


def _in_turn(lists: Sequence[Sequence[Hit]], key: Callable[[Hit], Hashable]) -> list[Hit]:
    first: dict[Hashable, Hit] = {}
    for hit in itertools.chain.from_iterable(itertools.zip_longest(*lists)):
        if hit is not None:
            first.setdefault(key(hit), hit)
    return list(first.values())
