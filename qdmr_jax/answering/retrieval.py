"""Runs a graph over a search function and a reader. The integrations and the benchmark share it."""

import dataclasses
import inspect
import itertools
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple

from qdmr_jax.answering import running
from qdmr_jax.answering.answers import Answer, Answers, StepError
from qdmr_jax.answering.fusion import Hit, fuse
from qdmr_jax.answering.phrasing import is_noun_phrase
from qdmr_jax.answering.plan import REFERENCE, Plan, PlannedStep, plan
from qdmr_jax.answering.progress import Call
from qdmr_jax.tasks.qdmr.graph import references
from qdmr_jax.tasks.qdmr.operators import operator_of


@dataclasses.dataclass(frozen=True)
class Findings(Generic[Hit]):
    passages: list[Hit]  # fused, best first
    found_by: list[list[str]]  # for each of those, the searches that found it
    hits: dict[str, Sequence[Hit]]  # by what was searched for, the whole question first
    answers: Answers | None  # None unless an answer was asked for


class _Search(NamedTuple):
    step: int
    is_for_answer: bool  # for the name that the step gave, rather than for its question
    query: str


class Retrieval(Generic[Hit]):
    """One question's searches. Give `steps=()` for a question that could not be parsed.

    Unless `wants_answer`, a step is read only if a later search needs its answer.
    """

    def __init__(
        self,
        question: str,
        steps: Sequence[str],
        *,
        key: Callable[[Hit], Hashable],
        k: int,
        wants_answer: bool,
        max_concurrency: int = 4,
        max_fan_out: int = 16,
    ) -> None:
        running.check_limits(k=k)
        self._plan = plan(merge_filters(steps) or [question], question)
        self._key, self._k, self._wants_answer = key, k, wants_answer
        self._max_concurrency, self._max_fan_out = max_concurrency, max_fan_out
        self._needed = {
            n for s in self._plan.steps if _looks_up(s) for n in self._plan.ancestors(s.number)
        }
        self._compared = _people_compared(self._plan)
        self._needed.update(*({n} | self._plan.ancestors(n) for n in self._compared))
        self._hits: dict[str, Sequence[Hit]] = {}
        self._searched: set[_Search] = set()

    def run(
        self,
        search: Callable[[str], Sequence[Hit]],
        read: Callable[[str, Sequence[Hit]], Answer] | None,
    ) -> Findings[Hit]:
        def ask(call: Call) -> Answer:
            if self._is_new_search(call):
                self._hits[call.question] = search(call.question)
            reply = self._read(call, read)
            for name in self._names_to_search(call, reply):
                self._hits[name] = search(name)
            return reply

        question = self._plan.question
        self._hits[question] = search(question)
        try:
            answers = running.run(self._plan, ask, self._max_concurrency, self._max_fan_out)
        except StepError as error:
            answers = _so_far(error)
        if read and self._needs_last_resort(answers):
            answers = dataclasses.replace(answers, final=read(question, self._fused()) or None)
        return self._findings(answers)

    async def arun(
        self,
        search: Callable[[str], Awaitable[Sequence[Hit]]],
        read: Callable[[str, Sequence[Hit]], Awaitable[Answer]] | None,
    ) -> Findings[Hit]:
        async def ask(call: Call) -> Answer:
            if self._is_new_search(call):
                self._hits[call.question] = await search(call.question)
            reply = self._read(call, read)
            reply = await reply if inspect.isawaitable(reply) else reply
            for name in self._names_to_search(call, reply):
                self._hits[name] = await search(name)
            return reply

        question = self._plan.question
        self._hits[question] = await search(question)
        try:
            answers = await running.arun(self._plan, ask, self._max_concurrency, self._max_fan_out)
        except StepError as error:
            answers = _so_far(error)
        if read and self._needs_last_resort(answers):
            final = await read(question, self._fused())
            answers = dataclasses.replace(answers, final=final or None)
        return self._findings(answers)

    def _is_new_search(self, call: Call) -> bool:
        if not _looks_up(self._plan[call.step]) or call.question == self._plan.question:
            return False
        self._searched.add(_Search(call.step, False, call.question))
        return call.question not in self._hits

    def _names_to_search(self, call: Call, reply: Answer) -> list[str]:
        if call.step not in self._compared or not reply:
            return []
        names = list(map(str, reply if isinstance(reply, list) else [reply]))[: self._max_fan_out]
        self._searched.update(_Search(call.step, True, name) for name in names)
        return names

    def _read(self, call: Call, read: Callable[[str, Sequence[Hit]], Any] | None) -> Any:
        # An empty answer stops the steps that need it, and no others.
        if not read or not (self._wants_answer or call.step in self._needed):
            return ""
        if _looks_up(self._plan[call.step]):
            hits = self._hits[call.question]
        else:
            hits = self._fused(self._plan.ancestors(call.step))
        return read(call.question, hits) if hits else ""

    def _needs_last_resort(self, answers: Answers) -> bool:
        is_split = len(self._plan.steps) > 1
        return self._wants_answer and is_split and not answers.final and bool(self._fused())

    def _fused(self, steps: set[int] | None = None) -> list[Hit]:
        made = sorted(self._searched.copy())  # other threads may be adding to it
        turns = itertools.groupby(
            (search for search in made if steps is None or search.step in steps),
            key=lambda search: (search.step, search.is_for_answer),
        )
        searches = [[self._hits[search.query] for search in turn] for _, turn in turns]
        return fuse(self._hits[self._plan.question], searches, self._key)[: self._k]

    def _findings(self, answers: Answers) -> Findings[Hit]:
        asked = [self._plan.question, *(search.query for search in sorted(self._searched))]
        hits = {question: self._hits[question] for question in asked}
        passages, keys = self._fused(), {q: set(map(self._key, found)) for q, found in hits.items()}
        found_by = [[q for q in hits if self._key(passage) in keys[q]] for passage in passages]
        return Findings(passages, found_by, hits, answers if self._wants_answer else None)


def _so_far(error: StepError) -> Answers:
    """A step with no answer leaves the other searches standing. A fault is the user's to see."""
    if error.__cause__:
        error.__cause__.add_note(f"while answering step {error.step} ({error.question!r})")
        raise error.__cause__ from error.__cause__.__cause__
    return error.answers


def _looks_up(step: PlannedStep) -> bool:
    """Whether a step needs new facts. "Is 1999 the same as 1943?" would find only noise."""
    if step.operator == "boolean":
        return len(step.references) == 1 and not step.text.endswith(("true", "false", "same"))
    if step.operator == "group":
        return not isinstance(step.arguments["value"], int)
    if step.operator == "discard":
        return not isinstance(step.arguments["subject"], int)
    return step.operator in ("select", "project", "filter")


def _people_compared(plan: Plan) -> set[int]:
    """Steps whose answer is a person who is then compared, with no step to look the person up.

    "director of A ;director of B ;which is older of #1 , #2" needs passages on both directors.
    """
    compared = {
        number
        for step in plan.steps
        if step.operator in ("comparison", "boolean", "intersection")
        for number in step.references
        if plan[number].question.startswith("Who ")
    }
    return compared.difference(*(step.references for step in plan.steps if _looks_up(step)))


def merge_filters(steps: Sequence[str]) -> list[str]:
    """Makes "novels ;#1 that won the prize" one step, since no search can list all novels."""
    texts = dict(enumerate(steps, start=1))
    for number, text in list(texts.items()):
        if operator_of(text) != "filter" or not (subject := REFERENCE.match(text)):
            continue
        source = int(subject[1])
        uses = sum(references(other).count(source) for other in texts.values())
        is_listing = operator_of(texts[source]) in ("select", "project")
        if uses == 1 and is_listing and is_noun_phrase(texts[source]):
            texts[number] = texts.pop(source) + text[subject.end() :]
    renumbered = {old: f"#{new}" for new, old in enumerate(texts, start=1)}
    return [REFERENCE.sub(lambda match: renumbered[int(match[1])], text) for text in texts.values()]
