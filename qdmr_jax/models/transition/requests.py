"""Groups questions into the few fixed shapes that the programs are compiled for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qdmr_jax.batching.packing import PADDING, Packed, pack_sequences, round_up
from qdmr_jax.layers import backend
from qdmr_jax.layers.kv_cache import Span
from qdmr_jax.limits import MAX_GRAPH_TOKENS, MAX_QUESTION_TOKENS
from qdmr_jax.models.transition.grammar import CLOSE, FREE, Grammar
from qdmr_jax.models.transition.programs import Questions
from qdmr_jax.models.transition.symbols import FIRST_TOKEN, Codec
from qdmr_jax.models.transition.vocabulary import ANY_TOKEN, UNREACHABLE, Trie, Vocabulary
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.graph import Graph


class Request(NamedTuple):
    """One question, ready to be searched."""

    question: str
    tokens: Sequence[int]
    trie: Trie[np.ndarray]
    forced: Sequence[int]  # the search symbols that its graphs must begin with
    spare_symbols: int = 96

    @property
    def symbol_limit(self) -> int:
        """Ends a search that goes in circles. No graph in BREAK comes within 18 of it."""
        return min(
            MAX_GRAPH_TOKENS, len(self.forced) + self.spare_symbols + 3 * len(self.tokens) // 2
        )


def make_request(
    codec: Codec,
    vocabulary: Vocabulary,
    question: str,
    given: Graph | None = None,
    may_continue: bool = True,
) -> Request:
    """Raises InputError for a question or a given graph that is past the limits."""
    tokens = codec.encode_question(question)
    symbols = codec.encode_graph(given) if given else []
    trie = vocabulary.trie(question, given)
    forced = [
        symbol
        if symbol < FIRST_TOKEN
        else FIRST_TOKEN + int(np.argmax(trie.token == symbol - FIRST_TOKEN))
        for symbol in symbols
    ]
    if given and may_continue:
        forced[-1] = CLOSE
    return Request(question, tokens, trie, forced)


class Shape(NamedTuple):
    questions: int
    rows: int  # of packed question tokens
    width: int
    table: int  # distinct output tokens
    slots: int
    chunk: int
    chunks: int = 4
    nodes: int = 1024  # of each question's trie

    def holding(self, nodes: int, table: int) -> "Shape":
        """This shape, or else a far larger one, so that `warm_up` has few to compile."""
        if nodes <= self.nodes and table <= self.table:
            return self
        return self._replace(nodes=round_up(nodes, _GROWTH), table=round_up(table, _GROWTH))


SINGLE = Shape(questions=1, rows=1, width=48, table=1024, slots=1024, chunk=4)
_SHORT_ROW = SINGLE.width // 2
_GROWTH = 10_240  # a fifth of BART's vocabulary, and more than any question's
_ANY_QUESTION = MAX_QUESTION_TOKENS + 2
_QUESTIONS_A_ROW = 16


def single_shape(settings: Settings) -> Shape:
    """For one question. Where a round is one chunk, that must hold all of its hypotheses."""
    if backend.current().chunks > 1:
        return SINGLE
    return SINGLE._replace(chunk=settings.inner * settings.outer, chunks=1)


def batch_shape(settings: Settings, is_light: bool = False) -> Shape:
    own = backend.current()
    parts = own.light_parts if is_light else 1
    questions = own.questions // parts
    return Shape(
        questions,
        rows=-(-questions // _QUESTIONS_A_ROW),
        width=_ANY_QUESTION,
        table=own.output_tokens // parts,
        slots=own.slots // parts**2,  # fewer questions, each with fewer hypotheses
        chunk=own.chunk // parts if settings.outer > 1 else own.greedy_chunk,
        chunks=own.chunks,
        nodes=SINGLE.nodes // parts,
    )


def trimmed(packed: Packed) -> Packed:
    """Most questions fill under half of SINGLE's row, and a CPU would encode the padding too."""
    if backend.prefers_padding() or packed.ids.shape != (SINGLE.rows, SINGLE.width):
        return packed
    is_short = (packed.owner[:, _SHORT_ROW:] == PADDING).all()
    return Packed._make(part[:, :_SHORT_ROW] for part in packed) if is_short else packed


def _stack(arrays: Sequence[Any], shape: tuple[int, int], padding: int) -> Any:
    stacked = np.full(shape, padding, type(padding) if isinstance(padding, bool) else np.int32)
    for index, values in enumerate(arrays):
        stacked[index, : len(values)] = values
    return stacked


def to_arrays(rows: Sequence[Sequence[Request]], shape: Shape) -> tuple[Packed, Questions]:
    token_rows = [[request.tokens for request in row] for row in rows]
    packed = pack_sequences(token_rows + [[]] * (shape.rows - len(rows)), shape.width)
    requests = [request for row in rows for request in row]
    slots = [
        index * shape.width + np.flatnonzero(packed.owner[index] == owner)
        for index, row in enumerate(rows)
        for owner in range(len(row))
    ]
    (lengths,) = _stack([list(map(len, slots))], (1, shape.questions), 0)

    tries = [request.trie for request in requests]
    # The full vocabulary is one trie. A copy for each of 768 questions would be 550 MB.
    is_shared = all(trie is tries[0] for trie in tries) and ANY_TOKEN in tries[0].parent
    tries = tries[:1] if is_shared else tries
    # np.unique would sort millions of entries. Token 0 is the padding's.
    is_used = np.bincount(np.concatenate([[0], *(trie.token for trie in tries)])) > 0
    shape = shape.holding(max(len(trie.token) for trie in tries), int(is_used.sum()))
    nodes = (1 if is_shared else shape.questions, shape.nodes)
    paddings = Trie(token=0, parent=UNREACHABLE, ends_word=False, in_softmax=False)
    trie: Trie[Any] = Trie._make(
        map(_stack, zip(*tries, strict=True), [nodes] * len(paddings), paddings)
    )
    tokens, column = np.flatnonzero(is_used), (is_used.cumsum() - 1)[trie.token]
    forced = _stack([r.forced for r in requests], (shape.questions, MAX_GRAPH_TOKENS), FREE)
    return packed, Questions(
        span=Span(_stack(slots, (shape.questions, shape.width), 0), lengths),
        grammar=Grammar(trie, forced),
        tokens=_stack([tokens], (1, shape.table), 0)[0],
        column=_stack(list(column), nodes, 0),
    )
