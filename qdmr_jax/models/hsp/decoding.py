"""A loaded HSP model. Each stage is one compiled search; the host tags words between them."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import PADDING
from qdmr_jax.batching.pool import DevicePool
from qdmr_jax.layers import backend
from qdmr_jax.layers.attention import KeysValues
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.kv_cache import DeferredWrite, stored_type
from qdmr_jax.layers.params import Params, narrowed, variables
from qdmr_jax.models.cwq_shared.results import Written, semantic_parse
from qdmr_jax.models.cwq_shared.vocabulary import BOS, EOS, QUESTION, CwqVocabulary, question_words
from qdmr_jax.models.decoder import Decoder
from qdmr_jax.models.hsp.config import HspConfig
from qdmr_jax.models.hsp.examples import Source, fill_vectors, pack_source
from qdmr_jax.models.hsp.network import Hsp
from qdmr_jax.outputs import SemanticParse
from qdmr_jax.search.lockstep import BeamRows, Finished, Lockstep, lockstep_search
from qdmr_jax.search.nested import write_slots
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.cwq.representations import MAX_TOKENS

_LENGTH_PENALTY = 0.6
_USUAL_WIDTH = 40  # of a source; a batch with a longer one has a second, widest shape
_WINDOW = 256  # questions that go through the stages together


class Chain(NamedTuple):
    """A question's words, and those of each stage that has run."""

    question: str
    sequences: tuple[list[str], ...]
    log_prob: float = 0.0
    vectors: Any = None  # of the question's words, if the model has a pretrained encoder


def _search_stage(
    config: HspConfig, search: Lockstep, params: Params, sources: Sequence[Source], wanted: Array
) -> Finished:
    apply: Any = functools.partial(Hsp(config).apply, variables(params))
    context = apply(sources, method="context")

    def step(deferred: DeferredWrite, rows: BeamRows) -> tuple[Array, DeferredWrite]:
        past = write_slots(*deferred)
        log_probs, records = apply(len(sources) - 1, context, past, rows, method="step")
        return log_probs, DeferredWrite(past, records, rows.first_slot)

    is_real = sources[0].tokens.owner[:, 0] != PADDING
    rows = len(is_real) * search.beams
    shape = (rows * search.limit, config.heads, config.width // config.heads)
    empty = jnp.zeros(shape, stored_type(config.dtype))
    cache = DeferredWrite.start([KeysValues(empty, empty)] * config.layers, rows)
    return lockstep_search(step, cache, is_real, wanted, search)


_program = StoredProgram(_search_stage, static=2)


class HspDecoder(Decoder):
    NAME = "HSP"
    BEAM = 16
    result_type = SemanticParse

    def __init__(self, config: HspConfig, params: Params, vocabulary: CwqVocabulary) -> None:
        self._config, self._vocabulary = config, vocabulary
        self._pool = DevicePool(functools.partial(jax.device_put, narrowed(params, config.dtype)))
        self.batch_size = max(_WINDOW, backend.current().lockstep_rows * len(self._pool.copies))

    def request(self, question: str) -> Chain:
        return Chain(question, (question_words(question),))

    def decode(
        self, requests: Sequence[Chain], settings: Settings
    ) -> Iterator[tuple[int, SemanticParse]]:
        return enumerate(map(self._result, self.complete(requests, settings)))

    def complete(self, requests: Sequence[Chain], settings: Settings) -> Iterator[list[Chain]]:
        """Each stage reads the best that the one before it wrote. The last gives the runners-up."""
        beams = self.beam_width(settings)
        for start in range(0, len(requests), self.batch_size):
            found = [[one] for one in self._prepared(requests[start : start + self.batch_size])]
            while (done := len(found[0][0].sequences)) <= len(self._config.stages):
                wanted = settings.top_k if done == len(self._config.stages) else 1
                found = self._run_stage([chains[0] for chains in found], beams, wanted)
            yield from found

    def _prepared(self, requests: Sequence[Chain]) -> Sequence[Chain]:
        return requests

    def _run_stage(self, chains: Sequence[Chain], beams: int, wanted: int) -> list[list[Chain]]:
        groups = group_by_length(
            [len(chain.sequences[-1]) for chain in chains],
            backend.current().lockstep_questions(beams),
        )
        search = functools.partial(self._search_batch, beams, wanted)
        found = dict(self._pool.map(search, chains, groups))
        return [found[at] for at in range(len(chains))]

    def _sources(self, chains: Sequence[Chain], rows: int) -> list[Source]:
        is_usual = all(len(words) < _USUAL_WIDTH for chain in chains for words in chain.sequences)
        sequences = zip(*(chain.sequences for chain in chains), strict=True)
        question, *later = [
            pack_source(
                [[self._vocabulary.encode(kind, words)] for words in of_each]
                + [[]] * (rows - len(chains)),
                _USUAL_WIDTH if is_usual else MAX_TOKENS[kind],
            )
            for kind, of_each in zip((QUESTION, *self._config.stages), sequences, strict=False)
        ]
        if width := self._config.vector_width:
            question = fill_vectors(question, [[chain.vectors] for chain in chains], width)
        return [question, *later]

    def _search_batch(
        self, beams: int, wanted: int, params: Params, group: list[list[Chain]]
    ) -> list[list[Chain]]:
        (chains,) = group
        sources = self._sources(chains, backend.current().lockstep_questions(beams))
        stages, stage = self._config.stages, len(sources) - 1
        limit, copied = MAX_TOKENS[stages[stage]], self._config.copied_sequence(stage)
        search = Lockstep(beams, limit, BOS, EOS, _LENGTH_PENALTY)
        finished = jax.device_get(_program(self._config, search, params, sources, wanted))

        def extended(chain: Chain, tokens: list[int], log_prob: float) -> Chain:
            words = self._vocabulary.decode(tokens[: tokens.index(EOS)], chain.sequences[copied])
            total = chain.log_prob + log_prob
            return chain._replace(sequences=(*chain.sequences, words), log_prob=total)

        return [
            [
                extended(
                    chain, finished.tokens[row, at].tolist(), finished.log_prob[row, at].item()
                )
                for at in range(wanted)
                if at == 0 or finished.rank[row, at] > -math.inf
            ]
            for row, chain in enumerate(chains)
        ]

    def warm_up(self, settings: Settings) -> None:
        count = backend.current().lockstep_questions(self.beam_width(settings))
        count *= len(self._pool.copies)
        for question in ("warm up", "warm up " * (_USUAL_WIDTH // 2)):
            self.parse_all([question] * count, settings)

    def _result(self, outcome: list[Chain]) -> SemanticParse:
        written = (
            Written(dict(zip(self._config.stages, sequences, strict=True)), log_prob)
            for _, (_, *sequences), log_prob, _ in outcome
        )
        return semantic_parse(outcome[0].question, *written)
