"""From the search's outcomes to results."""

import contextlib
import dataclasses
import logging

from qdmr_jax.errors import InputError
from qdmr_jax.models.transition.searcher import Outcome, Path
from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.outputs import Decomposition, Step
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.graph import references
from qdmr_jax.tasks.qdmr.operators import operator_of

logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Readout:
    codec: Codec
    calibration: Calibration

    def result(self, question: str, outcome: Outcome) -> Decomposition:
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
        # The full vocabulary can spell a step of blanks, and the baseline can write anything.
        others = []
        for path in paths[1:]:
            with contextlib.suppress(InputError):
                others.append(self._decomposition(question, path))
        try:
            return self._decomposition(question, paths[0], tuple(others))
        except InputError as error:
            return Decomposition._refused(question, f"the model wrote no valid graph: {error}")

    def _decomposition(
        self, question: str, path: Path, alternatives: tuple[Decomposition, ...] = ()
    ) -> Decomposition:
        graph = self.codec.decode_graph(path.symbols)
        totals = [
            score for symbol, score in zip(*path, strict=True) if self.codec.closes_step(symbol)
        ]
        return Decomposition(
            question_text=question,
            decomposition=str(graph),
            log_prob=totals[-1],
            confidence=self.calibration.confidence(totals[-1]),
            steps=tuple(
                Step(text, references(text), operator_of(text), after - before)
                for text, before, after in zip(graph.steps, [0.0, *totals], totals, strict=False)
            ),
            alternatives=alternatives,
        )
