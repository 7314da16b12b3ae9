"""Runs the compiled search over a batch of questions, and reads the graphs off its tree."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from qdmr_jax.layers.params import Params
from qdmr_jax.limits import MAX_GRAPH_TOKENS, MAX_STEPS
from qdmr_jax.models.transition import programs
from qdmr_jax.models.transition.incremental import (
    GraphRecord,
    IncrementalDecider,
    empty_graph_cache,
)
from qdmr_jax.models.transition.programs import Questions
from qdmr_jax.models.transition.requests import (
    SINGLE,
    Request,
    Shape,
    batch_shape,
    single_shape,
    to_arrays,
    trimmed,
)
from qdmr_jax.models.transition.symbols import FIRST_TOKEN
from qdmr_jax.search.nested import Bounds, Hypotheses, Result, Sequences, Sizes, Tree
from qdmr_jax.search.settings import Settings

PackedRequests = Sequence[Sequence[Request]]  # in the rows that the encoder takes

_ROUNDING = 1e-2  # allows for a score's differing slightly from one pass to the next


class Path(NamedTuple):
    """A graph's symbols, with the summed log-probability after each."""

    symbols: list[int]
    scores: list[float]


class Outcome(NamedTuple):
    paths: list[Path]  # best first
    hit_limit: bool  # a hypothesis that might have won was too long, or memory ran out
    out_of_slots: bool
    last_resort: Path | None = None  # a graph that the beams passed over, for when `paths` is empty


class Encoded(NamedTuple):
    requests: Sequence[Request]
    shape: Shape
    record: Any  # what the search reads of the questions
    questions: Questions


class Searcher:
    """Searches on one device. Threads can share it: a cache belongs to a search while that runs."""

    def __init__(self, network: IncrementalDecider, params: Params, device: jax.Device) -> None:
        self._network, self._params, self._device = network, jax.device_put(params, device), device
        self._spare_caches: dict[int, list[GraphRecord]] = collections.defaultdict(list)
        self.hypotheses_scored = 0  # for benchmarks

    def search(self, rows: PackedRequests, settings: Settings, shape: Shape) -> list[Outcome]:
        return self._search_batch(self._encode(rows, shape), settings)

    def search_one(self, request: Request, settings: Settings) -> Outcome:
        for shape in self._shapes_for(request, settings):
            (outcome,) = self.search([[request]], settings, shape)
            if not outcome.out_of_slots:
                break
        return outcome

    def trace(self, request: Request, settings: Settings) -> tuple[Outcome, Tree]:
        """One question's search in a single pass, with all that it scored."""
        for shape in self._shapes_for(request, settings):
            batch = self._encode([[request]], shape)
            result = self._call_program(batch, settings, {0: -math.inf}, settings.margin)
            if result.is_done[0]:
                break
        # A last resort is no part of the beams, so a trace cannot show it.
        outcome = _read_outcome(result, 0, request, settings)._replace(last_resort=None)
        return outcome, jax.device_get(result.tree)

    def _encode(self, rows: PackedRequests, shape: Shape) -> Encoded:
        packed, questions = to_arrays(rows, shape)
        length = packed.ids.size
        record = programs.encode(self._network, length, self._params, trimmed(packed), len(rows))
        return Encoded([request for row in rows for request in row], shape, record, questions)

    def _search_batch(self, batch: Encoded, settings: Settings) -> list[Outcome]:
        no_floors = dict.fromkeys(range(len(batch.requests)), -math.inf)
        if settings.margin < math.inf or settings.inner * settings.outer == 1:
            return list(self._run(batch, settings, no_floors, settings.margin).values())
        # Hypotheses never affect those above them, so a search that ignores all below a floor is
        # exact if it ends above that floor. A greedy pass finds a floor that usually holds.
        floors = {
            index: _lowest_wanted(outcome, settings) - _ROUNDING
            for index, outcome in self._run(batch, settings, no_floors, margin=0).items()
        }
        outcomes = self._run(batch, settings, floors, math.inf)
        fell_through = {
            index: -math.inf
            for index, outcome in outcomes.items()
            if _lowest_wanted(outcome, settings) < floors[index]
        }
        return list((outcomes | self._run(batch, settings, fell_through, math.inf)).values())

    def _run(
        self, batch: Encoded, settings: Settings, floors: dict[int, float], margin: float
    ) -> dict[int, Outcome]:
        """Searches the questions in `floors`. Those that run out of slots go again."""
        if not floors:
            return {}
        result = self._call_program(batch, settings, floors, margin)
        outcomes = {
            index: _read_outcome(result, index, batch.requests[index], settings) for index in floors
        }
        if len(floors) > 1:
            again = [index for index in floors if outcomes[index].out_of_slots]
            for part in [again] if len(again) < len(floors) else [again[::2], again[1::2]]:
                outcomes |= self._run(batch, settings, {at: floors[at] for at in part}, margin)
        return outcomes

    def _call_program(
        self, batch: Encoded, settings: Settings, floors: dict[int, float], margin: float
    ) -> Result:
        shape = batch.shape
        floor: Any = np.full(shape.questions, np.inf, np.float32)
        floor[list(floors)] = list(floors.values())
        symbols: Any = np.zeros(shape.questions, np.int32)
        symbols[: len(batch.requests)] = [request.symbol_limit for request in batch.requests]
        bounds = Bounds(
            np.full_like(symbols, settings.top_k),
            floor,
            np.full_like(floor, margin),
            symbols,
            np.full_like(symbols, settings.kept),
        )
        widths, limits = (settings.inner, settings.outer), (MAX_GRAPH_TOKENS, MAX_STEPS)
        sizes = Sizes(*widths, shape.slots, shape.chunk, *limits, settings.is_nested, shape.chunks)
        result = self._search(batch, sizes, bounds)
        self.hypotheses_scored += int(result.tree.size)
        return result

    def _search(self, batch: Encoded, sizes: Sizes, bounds: Bounds) -> Result:
        inputs = (batch.record, batch.questions, bounds, self._cache(batch.shape))
        result, cache = programs.search(self._network, sizes, self._params, *inputs)
        # The tree stays on the device: for an accelerator's batch it is 70 MB.
        *read, size = jax.device_get((*result[:-1], result.tree.size))
        self._spare_caches[batch.shape.slots].append(cache)
        return Result._make((*read, result.tree._replace(size=size)))

    def _shapes_for(self, request: Request, settings: Settings) -> list[Shape]:
        """Smallest first. SINGLE grows for the full vocabulary alone, which every question has."""
        nodes = len(request.trie.token)
        is_usual = nodes < SINGLE.nodes or nodes == self._network.config.bart.vocab_size
        is_small = is_usual and len(request.tokens) <= SINGLE.width
        large = batch_shape(settings, self._network.config.is_light)
        return [single_shape(settings), large] if is_small else [large]

    def _cache(self, shape: Shape) -> GraphRecord:
        """A used cache will do, since no slot is read before it is written."""
        try:
            return self._spare_caches[shape.slots].pop()
        except IndexError:
            return empty_graph_cache(self._network.config, shape.slots, self._device)


def _lowest_wanted(outcome: Outcome, settings: Settings) -> float:
    return outcome.paths[-1].scores[-1] if len(outcome.paths) == settings.top_k else -math.inf


def _read_paths(
    ended: Hypotheses, written: Sequences, index: int, request: Request
) -> Iterator[Path]:
    for rank in np.flatnonzero(ended.score[index] > -np.inf):
        symbols, scores = (
            np.array(part[index, rank, : ended.position[index, rank]]) for part in written
        )
        is_token = symbols >= FIRST_TOKEN
        symbols[is_token] = FIRST_TOKEN + request.trie.token[symbols[is_token] - FIRST_TOKEN]
        yield Path(symbols.tolist(), scores.tolist())


def _read_outcome(result: Result, index: int, request: Request, settings: Settings) -> Outcome:
    if not result.is_done[index]:
        return Outcome([], hit_limit=True, out_of_slots=True)
    paths = list(_read_paths(result.finished, result.finished_sequences, index, request))
    hit_limit = result.cut_score[index] > result.finished.score[index, settings.top_k - 1]
    endings = _read_paths(result.best_ending, result.best_ending_sequences, index, request)
    last_resort = next(endings, None)
    return Outcome(
        paths[: settings.kept], bool(hit_limit), out_of_slots=False, last_resort=last_resort
    )
