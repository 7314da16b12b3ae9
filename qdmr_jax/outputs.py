"""What a parser returns."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

from qdmr_jax.errors import InputError
from qdmr_jax.io.printable import printable
from qdmr_jax.tasks.qdmr.drawing import dot
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.logical_form import logical_form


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
    omitted: tuple[str, ...] = ()  # words of the question that matter and that no step carries

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Decomposition":
        """Undoes `to_dict`."""
        kind = SemanticParse if "sparql" in saved else cls
        fields = _known_fields(kind, saved)
        fields["steps"] = tuple(Step(**_known_fields(Step, s)) for s in saved.get("steps", ()))
        fields["alternatives"] = tuple(map(cls.from_dict, saved.get("alternatives", ())))
        return kind(**fields)

    @classmethod
    def _refused(cls, question: str, reason: str) -> Self:
        return cls(question_text=question, error=reason)

    def __str__(self) -> str:
        # The leaderboard's evaluator aborts on an empty cell, and scores this as a miss.
        return self.decomposition or "return"

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values: one line of the command's JSON output."""
        return dataclasses.asdict(self, dict_factory=_with_lists)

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


def _numbered(texts: Iterable[str]) -> list[str]:
    return [f"{number:3}. {text}" for number, text in enumerate(texts, start=1)]


def _with_lists(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: list(value) if isinstance(value, tuple) else value for name, value in fields}


def _known_fields(kind: type, saved: Mapping[str, Any]) -> dict[str, Any]:
    values = {f.name: saved[f.name] for f in dataclasses.fields(kind) if f.name in saved}
    return {name: tuple(v) if isinstance(v, list) else v for name, v in values.items()}
