"""What running a graph gives."""

import dataclasses
from typing import Any

from qdmr_jax.io.printable import printable

Answer = str | list[str]


@dataclasses.dataclass(frozen=True)
class StepAnswer:
    number: int  # counted from 1
    question: str  # with the earlier answers filled in
    answer: Answer
    # What the function was asked and what it said. Empty if the step was done in code.
    calls: tuple[tuple[str, Answer], ...] = ()


@dataclasses.dataclass(frozen=True)
class Answers:
    steps: tuple[StepAnswer, ...]  # in order; after a failure, those that were answered
    final: Answer | None  # the last step's answer; None after a failure

    def __str__(self) -> str:
        lines = (f"{s.number:3}. {s.question} -> {as_text(s.answer)}" for s in self.steps)
        return "\n".join(map(printable, lines))


class StepError(RuntimeError):
    """A step got no answer. If the function raised, that exception is the `__cause__`."""

    def __init__(self, step: int, question: str, reason: str, answers: Answers) -> None:
        super().__init__(f"step {step} ({question!r}) {reason}")
        self.step, self.question, self.reason, self.answers = step, question, reason, answers

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.step, self.question, self.reason, self.answers)


def as_text(answer: Answer) -> str:
    return answer if isinstance(answer, str) else ", ".join(answer)
