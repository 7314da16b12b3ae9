"""A question's two parts, from a type and two positions; and the split that is nearest to a DR."""

import collections
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qdmr_jax.tasks.cwq.representations import SEPARATOR
from qdmr_jax.tasks.cwq.sparql import ENTITY


class Split(NamedTuple):
    """A composition lifts words i to j out. A conjunction cuts before i, and repeats word j."""

    is_composition: bool
    i: int
    j: int | None

    def decomposition(self, question: Sequence[str]) -> list[str]:
        """As in a DR, there are no capitals and no question mark."""
        before, rest = question[: self.i], question[self.i :]
        if self.j is None:
            parts = before, rest
        elif self.is_composition:
            parts = question[self.i : self.j + 1], [*before, ENTITY, *question[self.j + 1 :]]
        else:
            parts = before, [question[self.j], *rest]
        first, second = (
            [at.lower() for at in part if at not in ("?", SEPARATOR)] for part in parts
        )
        return [*first, SEPARATOR, *second]


def all_splits(length: int) -> Iterator[Split]:
    yield from (Split(True, i, j) for i in range(length) for j in range(i, length))
    yield from (Split(False, i, j) for i in range(length) for j in (None, *range(length)))


def nearest_split(question: Sequence[str], gold: Sequence[str]) -> Split:
    """The first with the best ROUGE-L. A question has hundreds, too many for ROUGE's own scorer."""
    everywhere, where = (1 << len(gold)) - 1, collections.Counter[str]()
    for at, word in enumerate(gold):
        where[word] |= 1 << at

    def rouge(split: Split) -> float:
        """The longest common subsequence is counted in bits (Crochemore et al., 2001)."""
        written, unmatched = split.decomposition(question), everywhere
        for word in written:
            matches = unmatched & where.get(word, 0)
            unmatched = ((unmatched + matches) | (unmatched - matches)) & everywhere
        return 2 * (len(gold) - unmatched.bit_count()) / (len(gold) + len(written))

    return max(all_splits(len(question)), key=rouge)
