"""A loaded transition parser: from text to requests, and from the search's outcomes to results."""

import contextlib
import itertools
import logging
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from qdmr_jax.batching.packing import EncodedExample, Widths, pack_batch, round_up
from qdmr_jax.errors import InputError
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.models.transition.programs import programs
from qdmr_jax.models.transition.requests import (
    Request,
    Shape,
    batch_shape,
    group_by_length,
    make_request,
)
from qdmr_jax.models.transition.searcher import Outcome, Path, Searcher
from qdmr_jax.outputs import Decomposition, Step
from qdmr_jax.search.nested import Tree
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.operators import operator_of

logger = logging.getLogger(__name__)

_FEW_QUESTIONS = 3  # this many are quicker one at a time than as a batch


class Inspection(NamedTuple):
    """What the decider looks at when it predicts each symbol of a graph."""

    attention: np.ndarray  # [symbols, question tokens]: the last layer's, averaged over its heads
    edges: np.ndarray  # [symbols, steps]: the probabilities of Eq. 5


class TransitionEngine:
    result_type = Decomposition

    def __init__(self, model: TransitionModel, precision: str = "auto") -> None:
        self.codec, self.vocabulary = model.codec_and_vocabulary()
        self.calibration = model.calibration
        self.config, self.params = model.for_inference(operand_type(precision))
        self.searchers = [Searcher(self.config, self.params, at) for at in jax.local_devices()]

    def request(
        self, question: str, given: Graph | None = None, may_continue: bool = True
    ) -> Request:
        """Raises InputError for a question or a given graph that is refused."""
        return make_request(self.codec, self.vocabulary, question, given, may_continue)

    def search_one(self, request: Request, settings: Settings) -> Outcome:
        return self.searchers[0].search_one(request, settings)

    def search_many(
        self, requests: Sequence[Request], settings: Settings, shape: Shape | None = None
    ) -> Iterator[tuple[int, Outcome]]:
        """Each request's index and outcome, in any order. Batches go to the devices in turn."""
        if len(requests) <= _FEW_QUESTIONS:
            yield from enumerate(self.search_one(request, settings) for request in requests)
            return
        shape = shape or batch_shape(settings)

        def search(searcher: Searcher, rows: list[list[int]]) -> Iterator[tuple[int, Outcome]]:
            outcomes = searcher.search(
                [[requests[at] for at in row] for row in rows], settings, shape
            )
            return zip(itertools.chain(*rows), outcomes, strict=True)

        with ThreadPoolExecutor(len(self.searchers)) as pool:
            batches = group_by_length(requests, shape)
            for found in pool.map(search, itertools.cycle(self.searchers), batches):
                yield from found

    def warm_up(self, settings: Settings) -> None:
        request = self.request("warm up", Graph(("warm",)), may_continue=False)
        self.search_one(request, settings)
        for searcher in self.searchers:
            searcher.search([[request]], settings, batch_shape(settings))

    def trace(self, request: Request, settings: Settings) -> tuple[Outcome, Tree]:
        return self.searchers[0].trace(request, settings)

    def inspect(self, question: str, graph: Graph) -> Inspection:
        tokens, symbols = self.codec.encode_question(question), self.codec.encode_graph(graph)
        example = EncodedExample(tokens, symbols, own_tokens=[])  # Eq. 4 is not inspected
        widths = Widths(round_up(len(tokens), 64), round_up(len(symbols), 64), 1)
        batch = pack_batch([[example]], widths, [])
        found: Any = jax.device_get(programs().inspect(self.config, self.params, batch))
        return Inspection(found[0][0, : len(symbols), : len(tokens)], found[1][0, : len(symbols)])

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
