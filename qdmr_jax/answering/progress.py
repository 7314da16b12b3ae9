"""The state of a running graph: which calls can be made now, and what is known so far."""

import collections
import dataclasses
import numbers
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from qdmr_jax.answering import asking
from qdmr_jax.answering.answers import Answer, Answers, StepAnswer, StepError
from qdmr_jax.answering.computed import compute
from qdmr_jax.answering.items import Item, Value
from qdmr_jax.answering.plan import Plan, PlannedStep


class Call(NamedTuple):
    step: int
    question: str


class Progress:
    """Makes no call itself, so that threads and coroutines can share it."""

    def __init__(self, plan: Plan, max_fan_out: int) -> None:
        self._plan, self._max_fan_out = plan, max_fan_out
        self._unopened = list(plan.steps)
        self._ready: collections.deque[Call] = collections.deque()
        self._asked: dict[int, list[tuple[str, asking.Origins]]] = {}
        self._replies: dict[Call, Answer] = {}
        self._values: dict[int, Value] = {}
        self._answered: dict[int, StepAnswer] = {}
        self._stuck: dict[Call, str] = {}
        self._raised: dict[Call, Exception] = {}
        self._advance()

    def next_call(self) -> Call | None:
        """None if no call can be made yet, and for good once one has raised."""
        return self._ready.popleft() if self.has_calls else None

    @property
    def has_calls(self) -> bool:
        return bool(self._ready) and not self._raised

    @property
    def has_raised(self) -> bool:
        return bool(self._raised)

    def record(self, call: Call, reply: object) -> None:
        try:
            self._replies[call] = _as_answer(reply)
        except TypeError as error:
            self.record_error(call, error)
            return
        asked = self._asked[call.step]
        if all(Call(call.step, question) in self._replies for question, _ in asked):
            self._close(self._plan[call.step])
            self._advance()

    def record_error(self, call: Call, error: Exception) -> None:
        self._raised[call] = error

    def result(self) -> Answers:
        if self._raised:
            call = min(self._raised)
            error = self._raised[call]
            reason = f"failed: {type(error).__name__}: {error}"
            raise StepError(*call, reason, self._so_far()) from error
        last = self._values.get(len(self._plan.steps))
        if last and last.emptied_by:
            empty = self._answered[last.emptied_by]
            self._stuck[Call(empty.number, empty.question)] = "got an empty answer"
        if self._stuck:
            call = min(self._stuck)
            raise StepError(*call, self._stuck[call], self._so_far())
        steps = tuple(self._answered[step.number] for step in self._plan.steps)
        return Answers(steps, steps[-1].answer)

    def annotate(self, interruption: BaseException, running: Iterable[Call]) -> None:
        """Gives a cancellation what a StepError has. Its type must stay, for asyncio's sake."""
        if call := min(running, default=None) or next(iter(self._ready), None):
            interruption.add_note(f"while answering step {call.step} ({call.question!r})")
            vars(interruption).update(
                step=call.step, question=call.question, answers=self._so_far()
            )

    def _so_far(self) -> Answers:
        answered = (n for n, value in sorted(self._values.items()) if not value.emptied_by)
        return Answers(tuple(self._answered[number] for number in answered), None)

    def _advance(self) -> None:
        # Steps refer backwards only, so one pass finds all that can start.
        for step in list(self._unopened):
            if all(number in self._values for number in step.references):
                self._unopened.remove(step)
                self._open(step)

    def _open(self, step: PlannedStep) -> None:
        empty = [self._values[n] for n in step.references if not self._values[n].items]
        value = compute(self._plan, step, self._values)
        if empty and not (value and value.items):
            cause = next((v.emptied_by for v in empty if v.emptied_by), None)
            value = Value((), emptied_by=cause)
        if value:
            self._finish(step, value)
            return
        asked, different = [], {}
        for question, origins in asking.questions(self._plan, step, self._values):
            asked.append((question, origins))
            different[question] = Call(step.number, question)
            if len(different) > self._max_fan_out:
                self._stuck[Call(step.number, step.question)] = (
                    f"would be asked of more than {self._max_fan_out} items; "
                    "give fewer answers to the steps before it, or raise max_fan_out"
                )
                return
        self._asked[step.number] = asked
        self._ready.extend(different.values())
        if not asked:
            self._finish(step, Value(()))

    def _close(self, step: PlannedStep) -> None:
        asked = self._asked[step.number]
        calls = {question: self._replies[Call(step.number, question)] for question, _ in asked}
        # "" says that the answer is not known, and a sum or a winner without it could be wrong.
        if unknown := [question for question, reply in calls.items() if reply == ""]:
            self._stuck[Call(step.number, unknown[0])] = "got an empty answer"
            return
        replies = [(calls[question], origins) for question, origins in asked]
        value = asking.value_of(self._plan, step, self._values, replies)
        if not value.items:
            value = Value((), emptied_by=step.number)
        self._finish(step, value, tuple(calls.items()))

    def _finish(
        self, step: PlannedStep, value: Value, calls: tuple[tuple[str, Answer], ...] = ()
    ) -> None:
        question = calls[0][0] if len(calls) == 1 else asking.filled(self._plan, step, self._values)
        self._answered[step.number] = StepAnswer(step.number, question, value.answer, calls)
        items = tuple(Item(i.text, {**i.origins, step.number: i.text}) for i in value.items)
        self._values[step.number] = dataclasses.replace(value, items=items)


def _as_answer(reply: object) -> Answer:
    if isinstance(reply, list | tuple | set | frozenset):
        texts = [text for text in map(_as_text, reply) if text]
        if reply and not texts:
            return ""
        return texts if isinstance(reply, list | tuple) else sorted(texts)
    return _as_text(reply)


def _as_text(reply: object) -> str:
    if isinstance(reply, bool):
        return "yes" if reply else "no"
    if isinstance(reply, str | numbers.Real | Decimal | None):
        return "" if reply is None else str(reply).strip()
    raise TypeError(f"an answer must be a string or a list of strings, not {type(reply).__name__}")
