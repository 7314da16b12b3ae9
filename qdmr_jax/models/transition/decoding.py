"""A loaded transition parser: from text to requests, and on to the search."""

import copy
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import round_up
from qdmr_jax.batching.pool import DevicePool
from qdmr_jax.layers import backend
from qdmr_jax.layers.params import Params
from qdmr_jax.models.decoder import Decoder
from qdmr_jax.models.transition import programs
from qdmr_jax.models.transition.examples import EncodedExample, Widths, pack_batch
from qdmr_jax.models.transition.incremental import IncrementalDecider
from qdmr_jax.models.transition.readout import Readout, without_repeats
from qdmr_jax.models.transition.reference import ReferenceSearcher
from qdmr_jax.models.transition.requests import SINGLE, Request, Shape, batch_shape, make_request
from qdmr_jax.models.transition.searcher import Outcome, Searcher
from qdmr_jax.models.transition.vocabulary import Vocabulary
from qdmr_jax.outputs import Decomposition
from qdmr_jax.search.nested import Tree
from qdmr_jax.search.settings import Settings, search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

_FEW_QUESTIONS = 3  # this many are quicker one at a time than as a batch
_BATCHES_A_DEVICE = 8  # enough for like lengths to find each other


class Inspection(NamedTuple):
    """What the decider looks at when it predicts each symbol of a graph."""

    attention: np.ndarray  # [symbols, question tokens]: the last layer's, averaged over its heads
    edges: np.ndarray  # [symbols, steps]: the probabilities of Eq. 5


class TransitionDecoder(Decoder):
    def __init__(
        self,
        network: IncrementalDecider,
        params: Params,
        vocabulary: Vocabulary,
        readout: Readout,
        uses_reference: bool = False,
    ) -> None:
        self.network, self.params = network, params
        self.codec, self.vocabulary = readout.codec, vocabulary
        self._readout, self._uses_reference = readout, uses_reference
        searcher = ReferenceSearcher if uses_reference else Searcher
        at_once = backend.searches_at_once()
        self.pool = DevicePool(functools.partial(searcher, network, params), at_once)
        questions = batch_shape(search_settings("fast"), network.config.is_light).questions
        self.batch_size = _BATCHES_A_DEVICE * questions * self.pool.workers

    def beam_width(self, settings: Settings) -> int:
        return settings.outer

    def with_words(self, words: tuple[str, ...]) -> Self:
        extended = copy.copy(self)
        extended.vocabulary = self.vocabulary.with_words(words)
        extended.codec = self.codec.with_words(words)
        extended._readout = dataclasses.replace(self._readout, codec=extended.codec)
        return extended

    def result(self, question: str, outcome: Outcome, given: Graph | None = None) -> Decomposition:
        return self._readout.result(question, outcome, given)

    def request(
        self, question: str, given: Graph | None = None, may_continue: bool = True
    ) -> Request:
        return make_request(self.codec, self.vocabulary, question, given, may_continue)

    def decode(
        self, requests: Sequence[Request], settings: Settings
    ) -> Iterator[tuple[int, Decomposition]]:
        for index, outcome in self.search_many(requests, settings):
            yield index, without_repeats(self.result(requests[index].question, outcome))

    def parse_from(self, question: str, prefix: Graph, settings: Settings) -> Decomposition:
        outcome = self.search_one(self.request(question, prefix), settings)
        return without_repeats(self.result(question, outcome, prefix))

    def score(self, question: str, graph: Graph) -> Decomposition:
        # Every symbol is forced, so any search will do; this one is likely compiled already.
        request = self.request(question, graph, may_continue=False)
        return self.result(question, self.search_one(request, search_settings("fast")), graph)

    def explain(self, question: str, settings: Settings, gold: Graph | None = None) -> Any:
        from qdmr_jax.models.transition.trace import explain  # which is written over this class

        return explain(self, question, settings, gold)

    def verdicts(self, *arguments: Any, **options: Any) -> Any:
        from qdmr_jax.models.transition.trace_verdicts import verdicts

        return verdicts(self, *arguments, **options)

    def search_one(self, request: Request, settings: Settings) -> Outcome:
        settings = self._readout.settings_for(settings)
        outcome = self.pool.copies[0].search_one(request, settings)
        return self._readout.ranked(request.question, outcome, settings)

    def search_many(
        self, requests: Sequence[Request], settings: Settings, shape: Shape | None = None
    ) -> Iterator[tuple[int, Outcome]]:
        """Each request's index and outcome, in any order."""
        if len(requests) <= _FEW_QUESTIONS or self._uses_reference:
            return enumerate(self.search_one(request, settings) for request in requests)
        shape, settings = (
            shape or batch_shape(settings, self.network.config.is_light),
            self._readout.settings_for(settings),
        )
        lengths = [len(request.tokens) for request in requests]
        groups = group_by_length(lengths, shape.questions, shape.rows, shape.width)
        search = functools.partial(Searcher.search, settings=settings, shape=shape)
        return (
            (index, self._readout.ranked(requests[index].question, outcome, settings))
            for index, outcome in self.pool.map(search, requests, groups)
        )

    def warm_up(self, settings: Settings) -> None:
        request = self.request("warm up", Graph(("warm",)), may_continue=False)
        self.search_one(request, settings)
        self.search_one(request._replace(tokens=[0] * SINGLE.width), settings)
        usual = batch_shape(settings, self.network.config.is_light)
        for searcher in [] if self._uses_reference else self.pool.copies:
            for shape in (usual, usual.holding(usual.nodes + 1, 1)):
                searcher.search([[request]], settings, shape)

    def trace(self, request: Request, settings: Settings) -> tuple[Outcome, Tree]:
        settings = self._readout.settings_for(settings)
        outcome, tree = self.pool.copies[0].trace(request, settings)
        return self._readout.ranked(request.question, outcome, settings), tree

    def inspect(self, question: str, graph: Graph) -> Inspection:
        tokens, symbols = self.codec.encode_question(question), self.codec.encode_graph(graph)
        example = EncodedExample(tokens, symbols, own_tokens=[])  # Eq. 4 is not inspected
        widths = Widths(round_up(len(tokens), 64), round_up(len(symbols), 64), 1)
        batch = pack_batch([[example]], widths, [])
        found: Any = jax.device_get(programs.inspect(self.network, self.params, batch))
        return Inspection(found[0][0, : len(symbols), : len(tokens)], found[1][0, : len(symbols)])
