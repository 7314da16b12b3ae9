"""A loaded model. One compiled program encodes a batch of questions and searches."""

import dataclasses
import functools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import PADDING, Packed, fill_rows, pack_sequences
from qdmr_jax.batching.pool import DevicePool
from qdmr_jax.layers import backend
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.layers.recurrent import LstmState
from qdmr_jax.layers.used_rows import over_used_rows
from qdmr_jax.limits import MAX_QUESTION_TOKENS
from qdmr_jax.models.copynet.network import CopyNet, CopyNetConfig, first_state
from qdmr_jax.models.copynet.vocabulary import END, MAX_TOKENS, START, Vocabulary
from qdmr_jax.models.decoder import Decoder, graph_result
from qdmr_jax.outputs import Decomposition
from qdmr_jax.search.lockstep import Finished, Lockstep
from qdmr_jax.search.recurrent import recurrent_search
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.calibration import Calibration

logger = logging.getLogger(__name__)

_USUAL_WIDTH = 64  # of a row of questions; a batch with a longer one has a second, widest shape
_QUESTIONS_A_ROW = 2  # at least, in all but the longest batches


class Request(NamedTuple):
    question: str
    words: list[str]
    sequences: dict[str, list[int]]

    @property
    def length(self) -> int:
        return max(map(len, self.sequences.values()))


class Questions(NamedTuple):
    packed: Mapping[str, Packed]
    used_rows: Int[Array, ""]
    places: Int[Array, "questions words"]  # among the rows' words, end to end; or PADDING


def _search(
    kind: type[CopyNet],
    config: CopyNetConfig,
    beams: int,
    params: Params,
    questions: Questions,
    wanted: Array,
) -> Finished:
    apply: Any = functools.partial(kind(config).apply, variables(params))

    def encode(params: Params, rows: Any) -> Array:
        states: Any = kind(config).apply(variables(params), rows, method="encode")
        return states.reshape(-1, config.width)

    packed, used_rows, places = questions
    states, is_word = over_used_rows(encode, params, packed, used_rows), places != PADDING
    source = apply(states[places], packed["words"].ids.ravel()[places], method="source")

    def step(state: LstmState, word: Array) -> tuple[Array, LstmState]:
        log_probs, state = apply(source, is_word[:, None], state, word, method="step")
        return log_probs.at[..., :END].set(-jnp.inf), state  # the entries that are not text

    start = first_state(states[places.max(axis=1, keepdims=True)])
    search = Lockstep(beams, MAX_TOKENS, START, END)
    return recurrent_search(step, start, is_word[:, 0], wanted, search)


_program = StoredProgram(_search, static=3)


def _batch_size(beams: int) -> int:
    return max(8, backend.current().lockstep_rows // beams)


def _pack(rows: list[list[Request]], size: int) -> Questions:
    is_usual = all(request.length <= _USUAL_WIDTH for row in rows for request in row)
    width = _USUAL_WIDTH if is_usual else MAX_QUESTION_TOKENS + 2
    spare: list[list[Any]] = [[]] * (size // _QUESTIONS_A_ROW - len(rows))
    packed = {
        name: pack_sequences([[one.sequences[name] for one in row] for row in rows + spare], width)
        for name in rows[0][0].sequences
    }
    places = [
        [at * width + np.flatnonzero(packed["words"].owner[at] == owner)]
        for at, row in enumerate(rows)
        for owner in range(len(row))
    ]
    filled: Any = fill_rows(places + [[]] * (size - len(places)), width, PADDING, np.int32)
    return Questions(packed, jnp.int32(len(rows)), filled)


class CopyNetDecoder(Decoder):
    NAME = "a model with CopyNet's decoder"
    BEAM = 5

    def __init__(
        self,
        network: CopyNet,
        params: Params,
        read: Callable[[str], Request],
        vocabulary: Vocabulary,
        calibration: Calibration,
    ) -> None:
        self._network, self._read = network, read
        self._vocabulary, self._calibration = vocabulary, calibration
        self._pool = DevicePool(functools.partial(jax.device_put, params))
        self.batch_size = max(self.batch_size, _batch_size(1) * len(self._pool.copies))

    def request(self, question: str) -> Request:
        return self._read(question)

    def decode(
        self, requests: Sequence[Request], settings: Settings
    ) -> Iterator[tuple[int, Decomposition]]:
        beams = self.beam_width(settings)
        lengths, size = [request.length for request in requests], _batch_size(beams)
        groups = group_by_length(lengths, size, size // _QUESTIONS_A_ROW, _USUAL_WIDTH)
        search = functools.partial(self._search_batch, beams, settings.top_k)
        return self._pool.map(search, requests, groups)

    def _search_batch(
        self, beams: int, wanted: int, params: Params, rows: list[list[Request]]
    ) -> list[Decomposition]:
        network, questions = self._network, _pack(rows, _batch_size(beams))
        found = _program(type(network), network.config, beams, params, questions, wanted)
        ranks, _, tokens = (part[:, :wanted].tolist() for part in jax.device_get(found))
        requests = [request for row in rows for request in row]
        return list(map(self._best, requests, tokens, ranks))

    def _best(self, request: Request, paths: list[list[int]], scores: list[float]) -> Decomposition:
        if scores[0] == -math.inf or paths[0].index(END) == MAX_TOKENS - 1:
            logger.warning("The search hit its length limit on %r", request.question)
        best, *others = (
            self._result(request, path, score) for path, score in zip(paths, scores, strict=True)
        )
        valid = tuple(other for other in others if not other.error)
        return best if best.error else dataclasses.replace(best, alternatives=valid)

    def _result(self, request: Request, path: list[int], log_prob: float) -> Decomposition:
        written = path[: path.index(END)] if log_prob > -math.inf else []
        log_prob = min(log_prob, 0.0)  # a sum of probabilities can round to above 1
        text = self._vocabulary.text(written, request.question)
        result = graph_result(request.question, text, log_prob)
        confidence = self._calibration.confidence(log_prob, bool(result.omitted))
        return result if result.error else dataclasses.replace(result, confidence=confidence)

    def warm_up(self, settings: Settings) -> None:
        for question in ("warm up", "a " * _USUAL_WIDTH):
            self.parse_all([question], settings)
