"""The parser that users hold."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self

from qdmr_jax.errors import InputError
from qdmr_jax.layers.compilation import keep_compiled_programs
from qdmr_jax.models.base import Model
from qdmr_jax.models.decoder import engine_for, tidy
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.outputs import Decomposition
from qdmr_jax.search.settings import Settings, search_settings
from qdmr_jax.tasks.qdmr.graph import Graph


class Parser:
    """Decomposes questions. Make one with `Parser.load`; it is safe to share between threads."""

    def __init__(self, model: Model, precision: str = "auto") -> None:
        self._engine = engine_for(model, precision)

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
        self._engine.warm_up(search_settings(search))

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
        settings = search_settings(search, top_k, beams)
        return self._one(question, settings, _to_graph(prefix) if prefix else None)

    def score(
        self, question: str, decomposition: str | Sequence[str] | Decomposition
    ) -> Decomposition:
        """The model's log-probability of a given decomposition, in all and step by step."""
        # Every symbol is forced, so any search will do; this one is likely compiled already.
        return self._one(question, search_settings("fast"), _to_graph(decomposition), False)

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
            text = ""
            try:
                requests.append(self._engine.request(text := tidy(question)))
                accepted.append((index, text))
            except InputError as error:
                record(index, self._engine.result_type._refused(text, str(error)))
        for at, outcome in self._engine.search_many(requests, settings):
            index, text = accepted[at]
            record(index, self._engine.result(text, outcome))
        return [results[index] for index in range(len(questions))]

    def _one(
        self, question: str, settings: Settings, given: Graph | None, may_continue: bool = True
    ) -> Decomposition:
        request = self._engine.request(question := tidy(question), given, may_continue)
        ((_, outcome),) = self._engine.search_many([request], settings)
        result = self._engine.result(question, outcome)
        if result.error:
            raise InputError(result.error)
        return result


def _to_graph(steps: str | Sequence[str] | Decomposition) -> Graph:
    return Graph.from_text(
        str(steps) if isinstance(steps, str | Decomposition) else ";".join(steps)
    )
