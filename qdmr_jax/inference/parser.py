"""The parser that users hold."""

import dataclasses
import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

from qdmr_jax.data.symbols import FIRST_REFERENCE
from qdmr_jax.errors import InputError
from qdmr_jax.inference.batching import BATCH, SINGLE, Request, make_request
from qdmr_jax.inference.loading import load_model, shipped_model
from qdmr_jax.inference.model_folder import Model
from qdmr_jax.inference.results import Decomposition, Step
from qdmr_jax.inference.searcher import Outcome, Searcher
from qdmr_jax.inference.searcher import Path as SearchPath
from qdmr_jax.models.compilation import keep_compiled_programs
from qdmr_jax.models.precision import operand_type
from qdmr_jax.qdmr.graph import Graph, references
from qdmr_jax.qdmr.operators import operator_of
from qdmr_jax.search.settings import Settings, search_settings

logger = logging.getLogger(__name__)


class Parser:
    """Decomposes questions. Make one with `Parser.load`; it is safe to share between threads."""

    def __init__(self, model: Model, precision: str = "auto") -> None:
        self._codec, self._vocabulary = model.codec_and_vocabulary()
        self._searcher = Searcher(*model.for_inference(operand_type(precision)))

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        level: str = "low",
        precision: str = "auto",
    ) -> Self:
        """Opens a model folder or a workdir; with no path, the shipped model of that level.

        `precision` is the type of the matrix products' operands: "float32", "bfloat16" or "auto".
        """
        keep_compiled_programs()
        return cls(load_model(shipped_model(level) if path is None else Path(path)), precision)

    def warmup(self, search: str = "fast") -> None:
        """Compiles now, for single questions and for batches, rather than at the first of each."""
        request = self._request("warm up", Graph(("warm",)), may_continue=False)
        for shape in (SINGLE, BATCH):
            list(self._searcher.search([request], search_settings(search), shape))

    def parse(
        self,
        question: str,
        search: str = "fast",
        top_k: int = 1,
        prefix: str | Sequence[str] | None = None,
        *,
        beams: tuple[int, int] | None = None,
    ) -> Decomposition:
        """Decomposes one question, or raises InputError if it is refused.

        `prefix` gives the first steps, as BREAK's text or as a list, for the search to go on from.
        """
        request = self._request(question, _to_graph(prefix) if prefix else None)
        return self._one(question, request, search_settings(search, top_k, beams))

    def score(
        self, question: str, decomposition: str | Sequence[str] | Decomposition
    ) -> Decomposition:
        """The model's log-probability of a given decomposition, in all and step by step."""
        request = self._request(question, _to_graph(decomposition), may_continue=False)
        # Every symbol is forced, so any search will do; this one is likely compiled already.
        return self._one(question, request, search_settings("fast"))

    def parse_batch(
        self,
        questions: Iterable[str],
        search: str = "fast",
        top_k: int = 1,
        *,
        beams: tuple[int, int] | None = None,
        progress: Callable[[], object] | None = None,
    ) -> list[Decomposition]:
        """A result for each question, in order. A refused question's has `error` set.

        `progress` is called once for each question that is done.
        """
        if isinstance(questions, str):
            raise TypeError("parse_batch takes a list of questions; parse takes one")
        settings, questions = search_settings(search, top_k, beams), list(questions)
        results: dict[int, Decomposition] = {}

        def record(index: int, result: Decomposition) -> None:
            results[index] = result
            if progress:
                progress()

        accepted, requests = [], []
        for index, question in enumerate(questions):
            try:
                requests.append(self._request(question))
                accepted.append(index)
            except InputError as error:
                record(index, _refused(question, str(error)))
        for at, outcome in self._searcher.search(requests, settings):
            record(accepted[at], self._result(questions[accepted[at]], outcome))
        return [results[index] for index in range(len(questions))]

    def _request(
        self, question: str, given: Graph | None = None, may_continue: bool = True
    ) -> Request:
        if not isinstance(question, str):
            raise InputError(f"a question must be text, not {type(question).__name__}")
        return make_request(self._codec, self._vocabulary, _tidy(question), given, may_continue)

    def _one(self, question: str, request: Request, settings: Settings) -> Decomposition:
        ((_, outcome),) = self._searcher.search([request], settings)
        result = self._result(question, outcome)
        if result.error:
            raise InputError(result.error)
        return result

    def _result(self, question: str, outcome: Outcome) -> Decomposition:
        if outcome.out_of_slots:
            return _refused(question, "the search outgrew its memory; use narrower beams")
        if not outcome.paths:
            return _refused(
                question, "the search hit its length limit before any graph ended; try wider beams"
            )
        if outcome.hit_limit:
            logger.warning(
                "The search hit its length limit on %r; a better graph may exist", question
            )
        try:
            best, *others = (self._decomposition(question, path) for path in outcome.paths)
        except InputError as error:  # only the full vocabulary can spell a step of blanks
            return _refused(question, f"the model wrote no valid graph: {error}")
        return dataclasses.replace(best, alternatives=tuple(others))

    def _decomposition(self, question: str, path: SearchPath) -> Decomposition:
        graph = self._codec.decode_graph(path.symbols)
        totals = [score for symbol, score in zip(*path, strict=True) if symbol < FIRST_REFERENCE]
        return Decomposition(
            question_text=_tidy(question),
            decomposition=str(graph),
            log_prob=totals[-1],
            confidence=math.exp(totals[-1]),
            steps=tuple(
                Step(text, references(text), operator_of(text), after - before)
                for text, before, after in zip(graph.steps, [0.0, *totals], totals, strict=False)
            ),
        )


def _tidy(question: str) -> str:
    return " ".join(question.split())


def _refused(question: object, reason: str) -> Decomposition:
    return Decomposition(
        question_text=_tidy(question) if isinstance(question, str) else "", error=reason
    )


def _to_graph(steps: str | Sequence[str] | Decomposition) -> Graph:
    return Graph.from_text(
        str(steps) if isinstance(steps, str | Decomposition) else ";".join(steps)
    )
