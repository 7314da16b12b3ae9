"""A loaded BiaffineGP. One compiled pass scores all pairs, and the host chooses the edges."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax

from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import Packed, pack_sequences
from qdmr_jax.batching.pool import DevicePool
from qdmr_jax.layers import backend
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.limits import MAX_QUESTION_TOKENS
from qdmr_jax.models.biaffine import graphs
from qdmr_jax.models.biaffine.network import Biaffine, BiaffineConfig
from qdmr_jax.models.decoder import Decoder
from qdmr_jax.outputs import LogicalFormParse
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.token_graph.graph import TokenGraph
from qdmr_jax.tasks.qdmr.token_graph.reading import logical_form

# Words and pieces, with the appended ones. A batch takes the first shape that holds it.
_SHAPES = (
    *((36, 40), (48, 56)),  # only with short markers
    *((36, 72), (48, 88), (72, 120), (MAX_QUESTION_TOKENS, MAX_QUESTION_TOKENS + 2)),
)


class Request(NamedTuple):
    question: str
    tokens: tuple[str, ...]
    sequences: dict[str, list[int]]

    @property
    def shape(self) -> tuple[int, int]:
        words, pieces = len(self.tokens), len(self.sequences["pieces"])
        return next(shape for shape in _SHAPES if words <= shape[0] and pieces <= shape[1])


def _score_pairs(config: BiaffineConfig, params: Params, batch: Mapping[str, Packed]) -> Any:
    scores: Any = Biaffine(config).apply(variables(params), batch)
    edge_logits, log_probs = scores
    likeliest = jax.lax.top_k(log_probs, min(graphs.TAGS_KEPT, config.classes))
    # A model that is unsure where an edge ends makes no one pair likely, and so loses the step.
    return edge_logits + config.edge_bonus, *likeliest


_program = StoredProgram(_score_pairs, static=1)


class BiaffineDecoder(Decoder):
    NAME = "BiaffineGP"
    result_type = LogicalFormParse

    def __init__(
        self,
        config: BiaffineConfig,
        params: Params,
        classes: Sequence[str],
        read: Callable[[str], Request],
        calibration: Calibration,
    ) -> None:
        self._config, self._classes, self._read = config, classes, read
        self._calibration = calibration
        self._pool = DevicePool(functools.partial(jax.device_put, params))
        self.batch_size = backend.current().questions * len(self._pool.copies)

    def request(self, question: str) -> Request:
        return self._read(question)

    def beam_width(self, settings: Settings) -> int:
        return 1

    def decode(
        self, requests: Sequence[Request], settings: Settings
    ) -> Iterator[tuple[int, LogicalFormParse]]:
        """A greedy search keeps the thresholded graph. Any other makes it obey the rules."""
        for shape in _SHAPES:
            places = [at for at, request in enumerate(requests) if request.shape == shape]
            rows = max(1, backend.current().token_pairs // shape[0] ** 2)
            rows = 1 if len(requests) == 1 else rows
            work = functools.partial(self._parse_batch, rows, settings.single_beam != 1)
            groups = group_by_length([0] * len(places), rows)
            for at, result in self._pool.map(work, [requests[at] for at in places], groups):
                yield places[at], result

    def warm_up(self, settings: Settings) -> None:
        questions = ["a " * (words - 24) for words, _ in _SHAPES[:-1]]
        for asked in (questions, *([question] for question in questions)):
            self.parse_all(asked, settings)

    def _parse_batch(
        self, rows: int, has_rules: bool, params: Params, group: list[list[Request]]
    ) -> list[LogicalFormParse]:
        (requests,) = group
        words, pieces = requests[0].shape
        batch = {
            name: pack_sequences(
                [[request.sequences[name]] for request in requests] + [[]] * (rows - len(requests)),
                words if name == "words" else pieces,
            )
            for name in requests[0].sequences
        }
        found, results = jax.device_get(_program(self._config, params, batch)), []
        for row, request in enumerate(requests):
            size = len(request.tokens)
            scores = graphs.PairScores(*(part[row, :size, :size] for part in found))
            results.append(self._result(request, scores, has_rules))
        return results

    def _result(
        self, request: Request, scores: graphs.PairScores, has_rules: bool
    ) -> LogicalFormParse:
        question, tokens, _ = request
        if has_rules:
            choice = graphs.constrained(scores, self._classes, tokens)
        else:
            choice = graphs.thresholded(scores, self._classes)
        if (form := logical_form(TokenGraph(tokens, choice.edges), question)) is None:
            return LogicalFormParse._refused(question, "the model's edges have no logical form")
        log_prob = graphs.log_prob(scores, choice)
        return LogicalFormParse(
            question_text=question,
            logical_form=form,
            log_prob=log_prob,
            confidence=self._calibration.confidence(log_prob),
        )
