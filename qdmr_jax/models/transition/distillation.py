"""Training towards another model's probabilities, along that model's own greedy parses.

A model that equals its teacher gets no gradient from these examples, so they only hold it in place.
The teacher's parses alone, taken as gold, would also make it surer, and spoil its calibration.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import xlogy
from jaxtyping import Array, Float

from qdmr_jax.batching.epochs import Plan
from qdmr_jax.batching.packing import PADDING, round_up
from qdmr_jax.errors import InputError
from qdmr_jax.layers.attention import MASKED
from qdmr_jax.layers.compilation import Program
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.limits import MAX_STEPS
from qdmr_jax.models.transition import equations
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.decoding import TransitionDecoder
from qdmr_jax.models.transition.examples import (
    FIRST_TOKEN_NODE,
    REFERENCE_NODE,
    Batch,
    EncodedExample,
    TransitionBatches,
    Widths,
    pack_batch,
    target_nodes,
)
from qdmr_jax.models.transition.symbols import FIRST_REFERENCE, FIRST_TOKEN
from qdmr_jax.models.transition.vocabulary import Vocabulary
from qdmr_jax.search.settings import search_settings

CHOICES = 8  # of the teacher's, at each position; the rest hold next to no probability
WEIGHT = 2.0  # of a distilled example's loss, against a labelled one's
_ROWS = 4


class Distilled(TypedDict):
    """In lists, so that processes can send it to each other."""

    example: list[Sequence[int]]  # the fields of an EncodedExample
    symbols: list[list[int]]  # [positions, CHOICES]
    probabilities: list[list[float]]


class SoftBatch(NamedTuple):
    """A batch with several targets at each position, each [rows, length, CHOICES]."""

    batch: Batch
    target: Any
    target_node: Any
    probability: Any


def symbol_log_probs(nodes: Array, edges: Array, step: Array) -> Array:
    """Eq. 4 and Eq. 5 as one distribution, in which #R has become a column for each step."""
    is_earlier = jnp.arange(MAX_STEPS) < step[..., None]
    references = jnp.where(is_earlier, nodes[..., REFERENCE_NODE, None] + edges, MASKED)
    parts = [nodes[..., :REFERENCE_NODE], references, nodes[..., FIRST_TOKEN_NODE:]]
    return jnp.concatenate(parts, axis=-1)


def symbol_columns(batch: Batch) -> np.ndarray:
    """Where `symbol_log_probs` has the batch's targets."""
    tokens = batch.target_node - FIRST_TOKEN_NODE + FIRST_TOKEN
    return np.where(batch.target < FIRST_TOKEN, batch.target, tokens)


def _likeliest(network: Decider, params: Params, batch: Batch) -> tuple[Array, Array]:
    """The likeliest symbols at each position, and their probabilities."""
    found: Any = network.apply(variables(params), batch, method="distributions")
    log_probs, symbols = jax.lax.top_k(symbol_log_probs(found[0], found[1], batch.step), CHOICES)
    if batch.vocabulary.size:
        columns = jnp.maximum(symbols - FIRST_TOKEN, 0)
        tokens = jnp.take_along_axis(batch.vocabulary[:, None], columns, axis=-1)
        symbols = jnp.where(symbols < FIRST_TOKEN, symbols, FIRST_TOKEN + tokens)
    return symbols, jax.nn.softmax(log_probs)


_likeliest_program = Program(_likeliest, static_argnames="network")


def _teacher_forced(
    teacher: TransitionDecoder, examples: Sequence[EncodedExample]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`_likeliest` for each example, in order."""
    sizes = np.array([list(map(len, example)) for example in examples])
    shared = teacher.vocabulary.shared_tokens
    limits = [round_up(size, 128) for size in sizes[:, :2].max(axis=0)]
    rows: list[list[int]] = [[]]
    for index in range(len(examples)):
        if (sizes[[*rows[-1], index], :2].sum(axis=0) > limits).any():
            rows.append([])
        rows[-1].append(index)
    vocabulary = round_up(len(shared) + max(sizes[row, 2].sum() for row in rows), 1024)
    widths = Widths._make([*limits, vocabulary])
    for first in range(0, len(rows), _ROWS):
        part = [[examples[index] for index in row] for row in rows[first : first + _ROWS]]
        batch = pack_batch(part + part[:1] * (_ROWS - len(part)), widths, shared)
        symbols, chances = jax.device_get(
            _likeliest_program(teacher.network, teacher.params, batch)
        )
        for row, members in enumerate(part):
            for owner in range(len(members)):
                is_own = batch.graph.owner[row] == owner
                yield symbols[row, is_own], chances[row, is_own]


def distil(
    teacher: TransitionDecoder, vocabulary: Vocabulary, questions: Sequence[str]
) -> list[Distilled | None]:
    """None where the teacher has no parse. `vocabulary` is the student's, and holds the teacher's.

    Words that only the student has get no probability, which keeps them out of other parses.
    """
    requests, graphs, examples = {}, {}, []
    for index, question in enumerate(questions):
        with contextlib.suppress(InputError):
            requests[index] = teacher.request(question)
    # Not `parse_all`, whose warnings would be about questions that the user never asked.
    outcomes = dict(teacher.search_many(list(requests.values()), search_settings("greedy")))
    for at, (index, request) in enumerate(requests.items()):
        if path := next(iter(outcomes[at].paths), outcomes[at].last_resort):
            with contextlib.suppress(InputError):
                graph = teacher.codec.for_question(request.question).decode_graph(path.symbols)
                own_tokens = teacher.vocabulary.own_tokens(request.question, graph)
                symbols = teacher.codec.encode_graph(graph)
                examples.append(EncodedExample(request.tokens, symbols, own_tokens))
                graphs[index] = graph
    distilled: list[Distilled | None] = [None] * len(questions)
    if not examples:
        return distilled
    forced = _teacher_forced(teacher, examples)
    for index, example, (choices, chances) in zip(graphs, examples, forced, strict=True):
        own_tokens = vocabulary.own_tokens(questions[index], graphs[index])
        distilled[index] = Distilled(
            example=list(example._replace(own_tokens=own_tokens)),
            symbols=np.where(chances > 0, choices, choices[:, :1]).tolist(),
            probabilities=chances.tolist(),
        )
    return distilled


def _as_targets(example: EncodedExample | Distilled) -> tuple[EncodedExample, Any, Any, float]:
    """The example, its symbols and their probabilities, and its weight."""
    if isinstance(example, dict):
        targets = np.array(example["symbols"]), np.array(example["probabilities"])
        return EncodedExample(*example["example"]), *targets, WEIGHT
    symbols = np.repeat(np.array(example.graph)[:, None], CHOICES, axis=1)
    return example, symbols, np.eye(1, CHOICES), 1.0


class SoftBatches(TransitionBatches):
    """Labelled and distilled examples together."""

    def __init__(
        self,
        examples: Sequence[EncodedExample | Distilled],
        shared_tokens: Sequence[int],
        plan: Plan,
    ) -> None:
        encoded, self._symbols, self._probabilities, self._weights = zip(
            *map(_as_targets, examples), strict=True
        )
        super().__init__(encoded, shared_tokens, plan)

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Any:
        batch = super()._pack(rows, keys, own)
        shape = (*batch.target.shape, CHOICES)
        soft = SoftBatch(batch, *(np.zeros(shape, kind) for kind in ("int32", "int32", "float32")))
        for row, members in enumerate(rows[own]):
            choices = [
                self._examples[at]._replace(graph=self._symbols[at].ravel()) for at in members
            ]
            nodes = np.fromiter(target_nodes([choices], self._shared_tokens), np.int32)
            soft.target_node[row, batch.graph.owner[row] != PADDING] = nodes.reshape(-1, CHOICES)
            for owner, at in enumerate(members):
                place = row, batch.graph.owner[row] == owner
                soft.target[place] = self._symbols[at]
                soft.probability[place] = self._probabilities[at]
                batch.weight[place] *= self._weights[at]
        return soft


def summed_loss(network: Decider, params: Params, soft: SoftBatch) -> Float[Array, ""]:
    """Eq. 7 with each log-probability replaced by minus the KL divergence from the targets.

    For a labelled example, whose one target is certain, the two are equal.
    """
    found: Any = network.apply(variables(params), soft.batch, train=True, method="distributions")
    node = jnp.take_along_axis(found[0], soft.target_node, axis=-1, mode="clip")
    step = jnp.clip(soft.target - FIRST_REFERENCE, 0, MAX_STEPS - 1)
    edge = jnp.take_along_axis(found[1], step, axis=-1, mode="clip")
    log_probs = node + jnp.where(soft.target_node == REFERENCE_NODE, edge, 0)
    closeness = soft.probability * log_probs - xlogy(soft.probability, soft.probability)
    return equations.summed_loss(closeness.sum(axis=-1), soft.batch.weight)
