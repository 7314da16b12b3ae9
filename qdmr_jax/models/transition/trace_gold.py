"""Where the search lost the gold graph, and what is to blame."""

import dataclasses
from typing import Literal

from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.models.transition.trace_actions import (
    Prefix,
    Proposals,
    action_ends,
    graph_before,
    symbol_text,
)

Blame = Literal["exact", "equivalent", "vocabulary", "search", "model"]


@dataclasses.dataclass(frozen=True)
class Fall:
    """The first symbol of the gold graph that the search did not follow."""

    step: int  # from 1
    after: str  # the step's text before the symbol
    symbol: str
    was_proposed: bool  # if not, it was not among the best K1 symbols that could come next


@dataclasses.dataclass(frozen=True)
class Verdict:
    blame: Blame
    fall: Fall | None  # None if the search returned the gold graph, at any rank
    unknown_words: tuple[str, ...]


def find_fall(codec: Codec, proposals: Proposals, gold: Prefix) -> Fall:
    """For a gold graph that was not returned. No graph is expanded past [END], so there is one."""
    lost = next(gold[:end] for end in range(1, len(gold) + 1) if gold[:end] not in proposals)
    return Fall(
        step=len(action_ends(lost[:-1])) + 1,
        after=codec.decode_step(lost[len(graph_before(lost)) : -1]),
        symbol=symbol_text(codec, lost),
        was_proposed=lost[-1] in proposals[lost[:-1]],
    )


def find_blame(*, is_best: bool, is_equivalent: bool, is_writable: bool, lead: float) -> Blame:
    """`lead` is the gold graph's log-probability less that of the best graph found."""
    if is_best:
        return "exact"
    if is_equivalent:
        return "equivalent"
    if not is_writable:
        return "vocabulary"
    return "search" if lead > 0 else "model"
