"""Groups questions into the few fixed shapes that the programs are compiled for."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from qdmr_jax.batching.packing import Packed, pack_sequences, round_up
from qdmr_jax.layers.kv_cache import Span
from qdmr_jax.limits import MAX_GRAPH_TOKENS, MAX_QUESTION_TOKENS
from qdmr_jax.models.transition.grammar import CLOSE, FREE, Grammar
from qdmr_jax.models.transition.programs import Questions
from qdmr_jax.models.transition.symbols import FIRST_TOKEN, Codec
from qdmr_jax.models.transition.vocabulary import UNREACHABLE, Trie, Vocabulary
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.graph import Graph


class Request(NamedTuple):
    """One question, ready to be searched."""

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
    return Request(tokens, trie, forced)


class Shape(NamedTuple):
    questions: int
    rows: int  # of packed question tokens
    width: int
    table: int  # distinct output tokens; grown for a batch that has more
    slots: int
    chunk: int


SINGLE = Shape(questions=1, rows=1, width=48, table=512, slots=1024, chunk=4)
_ANY_QUESTION = MAX_QUESTION_TOKENS + 2
_LARGEST_GROWTH = 3072


def batch_shape(settings: Settings) -> Shape:
    """A CPU is busy with 64 rows. An accelerator needs many more, and has the memory for them."""
    if jax.default_backend() == "cpu":
        chunk = 64 if settings.outer > 1 else 32  # a greedy search would often leave 64 half empty
        return Shape(192, rows=12, width=_ANY_QUESTION, table=4096, slots=14336, chunk=chunk)
    return Shape(768, rows=48, width=_ANY_QUESTION, table=8192, slots=65536, chunk=512)


def group_by_length(requests: Sequence[Request], shape: Shape) -> Iterator[list[list[int]]]:
    """Batches of request indices, as rows. Like lengths go together, so they end together."""
    rows: list[list[int]] = []
    count = room = 0
    for index in sorted(range(len(requests)), key=lambda index: -len(requests[index].tokens)):
        length = len(requests[index].tokens)
        if count == shape.questions or (length > room and len(rows) == shape.rows):
            yield rows
            rows, count, room = [], 0, 0
        if length > room:
            rows.append([])
            room = shape.width
        rows[-1].append(index)
        count, room = count + 1, room - length
    if rows:
        yield rows


def _grown_to_fit(size: int, start: int) -> int:
    """One of few sizes. Doubling all the way would pad the full vocabulary to twice its size."""
    doubled = start << max(0, (size - 1) // start).bit_length()
    return max(start, min(doubled, round_up(size, _LARGEST_GROWTH)))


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
    nodes = (shape.questions, _grown_to_fit(max(len(trie.token) for trie in tries), 384))
    paddings = Trie(token=0, parent=UNREACHABLE, ends_word=False, in_softmax=False)
    trie: Trie[Any] = Trie._make(
        map(_stack, zip(*tries, strict=True), [nodes] * len(paddings), paddings)
    )
    is_used = np.bincount(trie.token.ravel()) > 0  # np.unique would sort millions of entries
    tokens, column = np.flatnonzero(is_used), (is_used.cumsum() - 1)[trie.token]
    forced = _stack([r.forced for r in requests], (shape.questions, MAX_GRAPH_TOKENS), FREE)
    return packed, Questions(
        span=Span(_stack(slots, (shape.questions, shape.width), 0), lengths),
        grammar=Grammar(trie, forced),
        tokens=_stack([tokens], (1, _grown_to_fit(len(tokens), shape.table)), 0)[0],
        column=_stack(list(column), nodes, 0),
    )
