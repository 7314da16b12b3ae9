"""The alignment program: which of its candidates in the question each word of a step takes.

The published program lets a word take several, at 1,000 each. That cannot pay in a step of under
18 words, so here a word takes exactly one. Most rows then leave few choices, and all are tried.
"""

import collections
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from qdmr_jax.tasks.qdmr.token_graph.program import Program

_SAME_SPELLING, _RUN, _NEIGHBOURS, _USE = -1, -10, -1, -100
_SPREAD = -0.02  # Among equals, steps take different tokens, as the authors meant `_USE` to do.
_MOST_TRIED = 512  # Trying this many takes about as long as one call of the solver.


class Match(NamedTuple):
    """A word of a step, and a token of the question that it may stand for."""

    step: int
    word: int
    token: int
    is_same: bool


class Matching(NamedTuple):
    candidates: list[list[Match]]  # for each word that has any, in order
    references: list[tuple[int, int]]  # distinct pairs: a step, and one that it refers to
    steps: int

    @property
    def choices(self) -> int:
        return math.prod(map(len, self.candidates))

    def best(self) -> Sequence[Match]:
        if self.choices <= _MOST_TRIED:
            return min(itertools.product(*self.candidates), key=self.cost)
        return self.solved()

    def _own_cost(self, match: Match) -> float:
        # Other ties go to early tokens, and the earliest go to early steps.
        tie = 1e-4 * match.token * (2 - match.step / self.steps)
        return _SAME_SPELLING * match.is_same + tie

    def cost(self, chosen: Sequence[Match]) -> float:
        total, run, follower = 0.0, 0, None
        used: list[set[int]] = [set() for _ in range(self.steps)]
        for match in chosen:
            step, word, token, _ = match
            run = run + 1 if (step, word, token) == follower else 0
            follower = step, word + 1, token + 1
            total += self._own_cost(match) + _RUN * run
            used[step].add(token)
        for step, target in self.references:
            theirs = used[target]
            total += _NEIGHBOURS * sum((i - 1 in theirs) + (i + 1 in theirs) for i in used[step])
        total += _SPREAD * len(set.union(*used))
        # A token that every step uses counts once less.
        return total + _USE * (sum(map(len, used)) - len(set.intersection(*used)))

    def solved(self) -> list[Match]:
        """The best choice by an integer program, or every candidate if it finds none in time."""
        program = Program()
        matches = list(itertools.chain(*self.candidates))
        x = {match[:3]: program.variable(self._own_cost(match)) for match in matches}
        for candidates in self.candidates:
            program.require([x[match[:3]] for match in candidates], least=1, most=1)
        words = collections.defaultdict(list)
        for (step, word, token), run in x.items():
            words[step, token].append(run)
            length = 1
            while (follower := (step, word + length, token + length)) in x:
                run, length = program.only_with_both(run, x[follower], _RUN), length + 1
        uses = {key: program.any_of(variables) for key, variables in words.items()}
        for (step, token), use in uses.items():
            for target in (target for source, target in self.references if source == step):
                for neighbour in ((target, token - 1), (target, token + 1)):
                    if neighbour in uses:
                        program.only_with_both(use, uses[neighbour], _NEIGHBOURS)
        for token in sorted({token for _, token in uses}):
            users = [use for (_, used), use in uses.items() if used == token]
            program.require([program.variable(_USE, most=self.steps - 1)], users, most=0)
            program.require([program.variable(_SPREAD)], users, most=0)
        values = program.solve()
        return [match for match in matches if values is None or values[x[match[:3]]]]
