"""From the search's outcomes to results."""

import contextlib
import dataclasses
import functools
import logging

from qdmr_jax.errors import InputError
from qdmr_jax.models.transition.searcher import Outcome, Path
from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.outputs import Decomposition, Step
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.faithfulness import looks_english, omitted_words
from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.operators import operator_of
from qdmr_jax.tasks.qdmr.reranker import Reranker
from qdmr_jax.tasks.qdmr.spelling import respell_names

logger = logging.getLogger(__name__)

_NOT_ENGLISH = 0.01  # a factor on the confidence, which was fitted on English alone


def without_repeats(result: Decomposition) -> Decomposition:
    """Two paths that differ only in a name's punctuation are read as the same graph."""
    distinct: dict[str, Decomposition] = {}
    for graph in (result, *result.alternatives):
        distinct.setdefault(str(graph), graph)
    return dataclasses.replace(result, alternatives=tuple(distinct.values())[1:])


@dataclasses.dataclass(frozen=True)
class Readout:
    codec: Codec
    calibration: Calibration
    reranker: Reranker | None = None

    def settings_for(self, settings: Settings) -> Settings:
        """A reranker needs a wider search."""
        if self.reranker and settings.may_rerank and settings.outer > 1:
            return settings.for_reranking(self.reranker.margin)
        return settings

    def ranked(self, question: str, outcome: Outcome, settings: Settings) -> Outcome:
        """With its paths in the reranker's order, if these settings are from `settings_for`."""
        if not (self.reranker and settings.pool and len(paths := outcome.paths) > 1):
            return outcome
        graphs = self.codec.for_question(question).decode_graphs(path.symbols for path in paths)
        order = self.reranker.order(question, graphs, [path.scores[-1] for path in paths])
        return outcome._replace(paths=[paths[at] for at in order[: settings.top_k]])

    def result(self, question: str, outcome: Outcome, given: Graph | None = None) -> Decomposition:
        """`given` has the first steps, if the user wrote them."""
        if outcome.out_of_slots:
            return Decomposition._refused(
                question, "the search outgrew its memory; use narrower beams"
            )
        paths = outcome.paths or ([outcome.last_resort] if outcome.last_resort else [])
        if not paths:
            return Decomposition._refused(
                question, "the search hit its length limit before any graph ended; try wider beams"
            )
        if outcome.hit_limit:
            logger.warning(
                "The search hit its length limit on %r; it may have missed a graph", question
            )
        if not (is_english := looks_english(question)):
            logger.warning("%r does not look like English, so its parse is unreliable", question)
        read = functools.partial(self._decomposition, question, given, is_english)
        # The full vocabulary can spell a step of blanks, and the baseline can write anything.
        others = []
        for path in paths[1:]:
            with contextlib.suppress(InputError):
                others.append(read(path))
        try:
            return read(paths[0], tuple(others))
        except InputError as error:
            return Decomposition._refused(question, f"the model wrote no valid graph: {error}")

    def _decomposition(
        self,
        question: str,
        given: Graph | None,
        is_english: bool,
        path: Path,
        alternatives: tuple[Decomposition, ...] = (),
    ) -> Decomposition:
        graph = self.codec.for_question(question).decode_graph(path.symbols)
        first = given.steps if given else ()
        written = graph.steps[len(first) :]
        if self.reranker:  # a model for use; one for research keeps BREAK's spelling, for EM
            written = respell_names(written, question)
        if self.codec.keeps_spelling:
            first = graph.steps[: len(first)]
        graph = Graph((*first, *written))
        totals = [
            score for symbol, score in zip(*path, strict=True) if self.codec.closes_step(symbol)
        ]
        omitted = omitted_words(question, graph.steps)
        confidence = self.calibration.confidence(totals[-1], bool(omitted))
        return Decomposition(
            question_text=question,
            decomposition=str(graph),
            log_prob=totals[-1],
            confidence=confidence * (1 if is_english else _NOT_ENGLISH),
            omitted=omitted,
            steps=tuple(
                Step(text, references(text), operator_of(text), after - before)
                for text, before, after in zip(graph.steps, [0.0, *totals], totals, strict=False)
            ),
            alternatives=alternatives,
        )
