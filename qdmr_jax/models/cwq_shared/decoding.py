"""A loaded baseline."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import flax.linen as nn
import jax
from jaxtyping import Array

from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import PADDING
from qdmr_jax.batching.pool import DevicePool
from qdmr_jax.layers import backend
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.models.cwq_shared.results import Written, semantic_parse
from qdmr_jax.models.cwq_shared.rows import Batch, Example, pack_examples, sizes_of
from qdmr_jax.models.cwq_shared.vocabulary import BOS, EOS, QUESTION, question_words
from qdmr_jax.models.decoder import Decoder
from qdmr_jax.outputs import SemanticParse
from qdmr_jax.search.lockstep import Finished, Lockstep
from qdmr_jax.search.recurrent import recurrent_search
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.cwq.representations import MAX_TOKENS

_WIDTHS = (64, max(MAX_TOKENS.values()))  # a batch with a long sequence has a second shape


class Hypothesis(NamedTuple):
    tokens: list[int]  # without the end
    log_prob: float


def _search(
    network: nn.Module, search: Lockstep, params: Params, given: Batch, wanted: Array
) -> Finished:
    apply: Any = functools.partial(network.apply, variables(params))
    context, start = apply(given, method="start")
    step = functools.partial(apply, context, method="step")
    is_real = given[QUESTION].tokens.owner[:, 0] != PADDING
    return recurrent_search(step, start, is_real, wanted, search)


_program = StoredProgram(_search, static=2)


class Searcher(NamedTuple):
    """Searches a batch with any network that has these two methods.

    start(given) -> (context, state)
    step(context, state, token) -> (log-probabilities, state)
    """

    params: Params
    beams: int
    wanted: int

    @property
    def rows(self) -> int:
        return backend.current().lockstep_questions(self.beams)

    def __call__(
        self, network: nn.Module, given: Sequence[Example], limit: int, length_penalty: float = 0.0
    ) -> list[list[Hypothesis]]:
        """Each example's hypotheses, best first."""
        width = next(at for at in _WIDTHS if at >= max(max(sizes_of(one)) for one in given))
        rows = [[one] for one in given] + [[]] * (self.rows - len(given))
        batch = pack_examples(rows, given[0], [width] * len(given[0]))
        search = Lockstep(self.beams, limit, BOS, EOS, length_penalty)
        finished = jax.device_get(_program(network, search, self.params, batch, self.wanted))

        def hypothesis(row: int, at: int) -> Hypothesis:
            tokens = finished.tokens[row, at].tolist()
            return Hypothesis(tokens[: tokens.index(EOS)], finished.log_prob[row, at].item())

        return [
            [hypothesis(row, at) for at in range(self.wanted) if at == 0 or ranks[at] > -math.inf]
            for row, ranks in enumerate(finished.rank[: len(given)])
        ]


class Request(NamedTuple):
    question: str
    words: list[str]


Write = Callable[[Searcher, Sequence[list[str]]], list[list[Written]]]


class BaselineDecoder(Decoder):
    result_type = SemanticParse

    def __init__(self, write: Write, params: Params, beam: int) -> None:
        self._write, self._beam = write, beam
        self._pool = DevicePool(functools.partial(jax.device_put, params))
        self.batch_size = max(256, backend.current().lockstep_rows * len(self._pool.copies))

    def beam_width(self, settings: Settings) -> int:
        return settings.single_beam or self._beam

    def request(self, question: str) -> Request:
        return Request(question, question_words(question))

    def decode(
        self, requests: Sequence[Request], settings: Settings
    ) -> Iterator[tuple[int, SemanticParse]]:
        beams = self.beam_width(settings)

        def parse(params: Params, group: list[list[Request]]) -> list[SemanticParse]:
            questions, words = zip(*group[0], strict=True)
            found = self._write(Searcher(params, beams, settings.top_k), words)
            return [semantic_parse(text, *one) for text, one in zip(questions, found, strict=True)]

        lengths = [len(request.words) for request in requests]
        groups = group_by_length(lengths, backend.current().lockstep_questions(beams))
        return self._pool.map(parse, requests, groups)

    def warm_up(self, settings: Settings) -> None:
        count = backend.current().lockstep_questions(self.beam_width(settings))
        for question in ("warm up", "warm up " * (_WIDTHS[0] // 2)):
            self.parse_all([question] * count * len(self._pool.copies), settings)
