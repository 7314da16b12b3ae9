"""Runs a graph over a search function and a reader. The integrations and the benchmark share it."""

import dataclasses
import inspect
import itertools
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, Generic, NamedTuple

from qdmr_jax.answering import running
from qdmr_jax.answering.answers import Answer, Answers, StepError
from qdmr_jax.answering.fusion import Hit, Ranking, credited, fuse, ranked
from qdmr_jax.answering.names import Passage, candidates, named
from qdmr_jax.answering.plan import plan
from qdmr_jax.answering.progress import Call
from qdmr_jax.answering.searches import looks_up, merge_filters, people_compared

NAMES_FOLLOWED = 4  # from one passage; each costs a search


@dataclasses.dataclass(frozen=True)
class Findings(Generic[Hit]):
    passages: list[Hit]  # fused, best first
    found_by: list[list[str]]  # for each of those, the searches that found it
    hits: dict[str, list[Hit]]  # by what was searched for, the whole question first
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
        passage: Callable[[Hit], Passage],
        k: int,
        wants_answer: bool,
        max_concurrency: int = 4,
        max_fan_out: int = 16,
    ) -> None:
        running.check_limits(k=k)
        self._plan = plan(merge_filters(steps) or [question], question)
        self._key, self._passage, self._k, self._wants_answer = key, passage, k, wants_answer
        self._max_concurrency, self._max_fan_out = max_concurrency, max_fan_out
        self._needed = {
            n for s in self._plan.steps if looks_up(s) for n in self._plan.ancestors(s.number)
        }
        self._compared = people_compared(self._plan)
        self._needed.update(*({n} | self._plan.ancestors(n) for n in self._compared))
        self._hits: dict[str, Ranking[Hit]] = {}
        self._leads: list[str] = []
        self._searched: set[_Search] = set()

    def run(
        self,
        search: Callable[[str], Sequence[Hit]],
        read: Callable[[str, Sequence[Hit]], Answer] | None,
    ) -> Findings[Hit]:
        def ask(call: Call) -> Answer:
            if self._is_new_search(call):
                self._keep(call.question, search(call.question))
            reply = self._read(call, read)
            self._credit(call, reply)
            for name in self._names_to_search(call, reply):
                self._keep(name, search(name))
            return reply

        question = self._plan.question
        self._keep(question, search(question))
        try:
            answers = running.run(self._plan, ask, self._max_concurrency, self._max_fan_out)
        except StepError as error:
            answers = _so_far(error)
        for query in self._new_leads():
            self._keep(query, search(query))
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
                self._keep(call.question, await search(call.question))
            reply = self._read(call, read)
            reply = await reply if inspect.isawaitable(reply) else reply
            self._credit(call, reply)
            for name in self._names_to_search(call, reply):
                self._keep(name, await search(name))
            return reply

        question = self._plan.question
        self._keep(question, await search(question))
        try:
            answers = await running.arun(self._plan, ask, self._max_concurrency, self._max_fan_out)
        except StepError as error:
            answers = _so_far(error)
        for query in self._new_leads():
            self._keep(query, await search(query))
        if read and self._needs_last_resort(answers):
            final = await read(question, self._fused())
            answers = dataclasses.replace(answers, final=final or None)
        return self._findings(answers)

    def _keep(self, query: str, hits: Sequence[Hit]) -> None:
        self._hits[query] = ranked(query, hits, self._passage)

    def _is_new_search(self, call: Call) -> bool:
        if not looks_up(self._plan[call.step]) or call.question == self._plan.question:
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
        if looks_up(self._plan[call.step]):
            hits = self._hits[call.question].hits
        else:
            hits = self._fused(self._plan.ancestors(call.step))
        return read(call.question, hits) if hits else ""

    def _credit(self, call: Call, reply: Answer) -> None:
        if call.step in self._needed and call.question in self._hits and isinstance(reply, str):
            self._hits[call.question] = credited(self._hits[call.question], reply, self._passage)

    def _new_leads(self) -> list[str]:
        """Searches for other names in a step's best passage, where its answer led nowhere.

        The reader may have erred, or there may be none. An unsplit question may hide a second hop.
        """
        asked = [(s.step, s.query) for s in sorted(self._searched) if not s.is_for_answer]
        if len(self._plan.steps) == 1:
            asked = [(1, self._plan.question)]
        for number, query in asked:
            if not self._hits[query].likely or (self._searched and number not in self._needed):
                continue
            source = self._passage(self._hits[query].likely[0])
            if not source.title or self._has_led_on(number, source):
                continue
            later = [s for s in self._plan.steps if s.references == (number,) and looks_up(s)]
            for name in candidates(query, source)[:NAMES_FOLLOWED]:
                self._leads.append(later[0].question.replace(f"#{number}", name) if later else name)
        return [query for query in dict.fromkeys(self._leads) if query not in self._hits]

    def _has_led_on(self, number: int, source: Passage) -> bool:
        """Whether a search with the step's answer found a title that the source names too."""
        for step, is_for_answer, query in self._searched:
            if step == number if is_for_answer else number in self._plan[step].references:
                titles = {self._passage(hit).title for hit in self._hits[query].likely}
                if named(named(titles - {source.title}, query), source.text):
                    return True
        return False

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
        whole, leads = self._hits[self._plan.question], [self._hits[q].hits for q in self._leads]
        return fuse(whole.hits, searches, leads, self._key, self._passage)[: self._k]

    def _findings(self, answers: Answers) -> Findings[Hit]:
        asked = [self._plan.question, *(search.query for search in sorted(self._searched))]
        hits = {query: self._hits[query].hits for query in (*asked, *self._leads)}
        passages, keys = self._fused(), {q: set(map(self._key, found)) for q, found in hits.items()}
        found_by = [[q for q in hits if self._key(passage) in keys[q]] for passage in passages]
        return Findings(passages, found_by, hits, answers if self._wants_answer else None)


def _so_far(error: StepError) -> Answers:
    """A step with no answer leaves the other searches standing. A fault is the user's to see."""
    if error.__cause__:
        error.__cause__.add_note(f"while answering step {error.step} ({error.question!r})")
        raise error.__cause__ from error.__cause__.__cause__
    return error.answers
