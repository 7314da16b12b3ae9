"""What a parser returns."""

import dataclasses
from typing import Any


@dataclasses.dataclass(frozen=True)
class Step:
    text: str  # without "return"
    references: tuple[int, ...]  # the steps that it uses, counted from 1
    operator: str
    log_prob: float  # the action's confidence (Eq. 6), the symbol that closes it included


@dataclasses.dataclass(frozen=True, kw_only=True)
class Decomposition:
    """A parsed question. A refused one has `error`, and no decomposition or scores."""

    question_id: str | None = None
    question_text: str
    decomposition: str | None = None  # BREAK's text
    log_prob: float | None = None
    confidence: float | None = None
    error: str | None = None
    steps: tuple[Step, ...] = ()
    alternatives: tuple["Decomposition", ...] = ()  # the runners-up, best first

    def __str__(self) -> str:
        # The leaderboard's evaluator aborts on an empty cell, and scores this as a miss.
        return self.decomposition or "return"

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values: one line of the command's JSON output."""
        return dataclasses.asdict(self, dict_factory=_with_lists)


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
