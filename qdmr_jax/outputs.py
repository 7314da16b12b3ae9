"""What a parser returns."""

import dataclasses
import math
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from qdmr_jax.answering.answers import Answer, Answers
from qdmr_jax.errors import InputError
from qdmr_jax.io.printable import printable
from qdmr_jax.metrics.steps import is_empty
from qdmr_jax.tasks.cwq.slots import Slot, fill_slots, find_slots
from qdmr_jax.tasks.qdmr.drawing import dot
from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.logical_form import logical_form
from qdmr_jax.tasks.qdmr.operators import operator_of

# The rest of `answering` is imported at its first use, which keeps `import qdmr_jax` quick.
if TYPE_CHECKING:
    from qdmr_jax.answering.plan import Plan


@dataclasses.dataclass(frozen=True)
class Step:
    text: str  # without "return"
    references: tuple[int, ...]  # the steps that it uses, counted from 1
    operator: str
    log_prob: float  # the action's confidence (Eq. 6), the symbol that closes it included

    @property
    def arguments(self) -> dict[str, Any]:
        """The operator's parts by name. An int is an earlier step's number, and None is absent."""
        from qdmr_jax.answering.arguments import arguments_of

        return arguments_of(self.text)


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
    omitted: tuple[str, ...] = ()  # words of the question that matter and that no step carries

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Decomposition":
        """Undoes `to_dict`. A row with `decomposition` and no `steps` gets them from that text."""
        if not isinstance(saved, Mapping) or not isinstance(saved.get("question_text"), str):
            raise InputError(
                "a saved parse is a dict with question_text; "
                "give json.loads of one line that `qdmr-jax parse --json` wrote"
            )
        kind = SemanticParse if "sparql" in saved else cls
        if "logical_form" in saved and is_empty(saved.get("decomposition") or ""):
            kind = LogicalFormParse
        fields = _known_fields(kind, saved)
        try:
            steps = [Step(**_known_fields(Step, step)) for step in saved.get("steps") or ()]
        except TypeError:
            raise InputError(
                "a saved step lacks a field; each needs text, references, operator and log_prob"
            ) from None
        if "steps" not in saved:
            fields = _from_cells(fields)
            if kind not in (SemanticParse, LogicalFormParse) and not fields["error"]:
                texts = Graph.from_text(saved.get("decomposition") or "").steps
                steps = [
                    Step(text, references(text), operator_of(text), math.nan) for text in texts
                ]
        fields["steps"] = tuple(steps)
        fields["alternatives"] = tuple(map(cls.from_dict, saved.get("alternatives") or ()))
        return kind(**fields)

    @classmethod
    def _refused(cls, question: str, reason: str) -> Self:
        return cls(question_text=question, error=reason)

    def __str__(self) -> str:
        # The leaderboard's evaluator aborts on an empty cell, and scores this as a miss.
        return self.decomposition or "return"

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values: one line of the command's JSON output."""
        fields = dataclasses.asdict(self, dict_factory=_with_lists)
        fields["alternatives"] = [parse.to_dict() for parse in self.alternatives]
        return fields | {"sub_questions": list(self.sub_questions)}

    @property
    def sub_questions(self) -> tuple[str, ...]:
        """Each step as a question in plain English, with #n for the answer to step n."""
        from qdmr_jax.answering.plan import plan

        texts = [] if self.error else [step.text for step in self.steps]
        return tuple(step.question for step in plan(texts, self.question_text).steps)

    def run(
        self, answer: Callable[[str], Answer], *, max_concurrency: int = 4, max_fan_out: int = 16
    ) -> Answers:
        """Answers the steps in turn, calling `answer` for those that code cannot do.

        Up to `max_concurrency` calls run at once, on threads; with 1, all are on this thread. A
        step is asked once for each item of an earlier list, up to `max_fan_out` times. If a step
        gets no answer, StepError names it and holds the answers so far.
        """
        from qdmr_jax.answering.running import run

        return run(self._plan(), lambda call: answer(call.question), max_concurrency, max_fan_out)

    async def arun(
        self,
        answer: Callable[[str], Awaitable[Answer] | Answer],
        *,
        max_concurrency: int = 4,
        max_fan_out: int = 16,
    ) -> Answers:
        """`run` for a coroutine. A cancellation gets the `step` and `answers` of a StepError."""
        from qdmr_jax.answering.running import arun

        plan = self._plan()
        return await arun(plan, lambda call: answer(call.question), max_concurrency, max_fan_out)

    def to_logical_form(self) -> tuple[str, ...]:
        """A string for each step, such as "project(projection=year of #REF; sub=#1)"."""
        return logical_form(self._graph())

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        return dot.to_dot(self._graph(), self.question_text)

    def to_svg(self) -> str:
        """The drawing that a notebook shows. It needs no Graphviz."""
        from qdmr_jax.tasks.qdmr.drawing import svg  # slow to import

        return svg.to_svg(self._graph(), self.question_text)

    def pretty(self) -> str:
        """The question and its numbered steps, as `qdmr-jax parse` prints them."""
        lines = [self.question_text]
        if self.error:
            lines.append(f"  refused: {self.error}")
        for rank, parse in enumerate((self, *self.alternatives), start=1):
            if self.alternatives:
                lines.append(f" [{rank}] confidence {parse.confidence:.3f}")
            lines += parse._lines()
            if parse.omitted:
                lines.append(f"  omitted: {', '.join(parse.omitted)}")
        return "\n".join(map(printable, lines))

    def _lines(self) -> list[str]:
        return _numbered(step.text for step in self.steps)

    def _cells(self) -> dict[str, str | None]:
        """What a CSV row has between the question and the scores."""
        return {"decomposition": str(self)}

    def _graph(self) -> Graph:
        if self.error:
            raise InputError(f"this question has no graph, as it was refused: {self.error}")
        return Graph(tuple(step.text for step in self.steps))

    def _plan(self) -> "Plan":
        from qdmr_jax.answering.plan import plan

        return plan(self._graph().steps, self.question_text)

    def _repr_svg_(self) -> str | None:
        """For Jupyter, which falls back on the text if this is None."""
        return self.to_svg() if self.steps else None

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """For IPython."""
        printer.text(self.pretty())


@dataclasses.dataclass(frozen=True, kw_only=True)
class SemanticParse(Decomposition):
    """What HSP's stages wrote. A field is empty if the model lacks its stage.

    `decomposition` is the sub-questions with " # " between them. There are no `steps`.
    """

    sub_questions: tuple[str, ...] = ()
    question_type: str | None = None
    predicates: tuple[str, ...] = ()
    sparql: str | None = None

    def __str__(self) -> str:
        return self.sparql or self.decomposition or ""

    @property
    def slots(self) -> tuple[Slot, ...]:
        """The query's entities, each with the words of the question that may name it."""
        return find_slots(self.sparql or "", self.question_text, self.sub_questions)

    def fill(self, ids: Mapping[str, str] | Callable[[Slot], str | None]) -> str:
        """The query with a Freebase id in each slot: by the slot's name, or from your linker."""
        if not self.sparql:
            raise InputError(f"there is no query to fill: {self.error or 'the model writes none'}")
        return fill_slots(self.sparql, self.slots, ids)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"slots": [dataclasses.asdict(slot) for slot in self.slots]}

    def _lines(self) -> list[str]:
        lines = _numbered(self.sub_questions)
        if self.question_type:
            lines += [f"  type: {self.question_type}", f"  predicates: {' '.join(self.predicates)}"]
        return lines + [f"  {line}" for line in (self.sparql or "").splitlines()]

    def _cells(self) -> dict[str, str | None]:
        return {
            "decomposition": self.decomposition,
            "question_type": self.question_type,
            "predicates": " ".join(self.predicates),
            "sparql": self.sparql,
        }

    def _graph(self) -> Graph:
        raise InputError("HSP writes no graph of steps; read sub_questions and sparql instead")


@dataclasses.dataclass(frozen=True, kw_only=True)
class LogicalFormParse(Decomposition):
    """From a model that writes no text. It has no `decomposition` or `steps`."""

    logical_form: str | None = None  # what LF-EM compares

    def __str__(self) -> str:
        return self.logical_form or "return"

    def _lines(self) -> list[str]:
        return _numbered(self.logical_form.split("; ") if self.logical_form else ())

    def _cells(self) -> dict[str, str | None]:
        return {"decomposition": "return", "logical_form": self.logical_form}

    def _graph(self) -> Graph:
        raise InputError("this model writes no steps; read logical_form, or use another model")


def _numbered(texts: Iterable[str]) -> list[str]:
    return [f"{number:3}. {text}" for number, text in enumerate(texts, start=1)]


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}


def _from_cells(fields: dict[str, Any]) -> dict[str, Any]:
    """In a CSV row every value is text, and an absent one is empty."""
    scores = {name: fields.get(name) for name in ("log_prob", "confidence")}
    fields = fields | {name: None if v in ("", None) else float(v) for name, v in scores.items()}
    if isinstance(omitted := fields.get("omitted"), str):
        fields["omitted"] = tuple(filter(None, re.split("[,;]? ", omitted)))
    return fields | {"error": fields.get("error") or None}


def _known_fields(kind: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    values = {f.name: saved[f.name] for f in dataclasses.fields(kind) if f.name in saved}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
