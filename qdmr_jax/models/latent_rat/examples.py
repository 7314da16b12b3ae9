"""A batch has two parts, which are drawn apart: questions with their targets, and token graphs."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from qdmr_jax.batching.epochs import Plan
from qdmr_jax.batching.named import NamedPackedBatches
from qdmr_jax.batching.packing import Packed
from qdmr_jax.errors import InputError
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.token_graph.building import token_graph

NO_EDGE, NO_PAIR = 0, -1  # the classes of tags count from 1


@functools.lru_cache(maxsize=1 << 16)  # the tags are counted first, and encoded later
def gold_tags(example: Example) -> dict[tuple[int, int], str] | None:
    """The tag of each pair of tokens that has one. None if the example has no token graph."""
    try:
        return token_graph(example.question, str(example.graph)).classes()
    except InputError:
        return None


class GraphExample(NamedTuple):
    sequences: dict[str, list[int]]  # of the question and the appended tokens
    classes: dict[tuple[int, int], int]


class EncodedExample(NamedTuple):
    sequences: dict[str, list[int]]  # CopyNet's
    graph: GraphExample | None


class Graphs(NamedTuple):
    sequences: Mapping[str, Packed]
    classes: Int[Array, "rows words words"]
    pair_weight: Float[Array, " rows"]  # the same in every row, since a batch is split by rows


class Batch(NamedTuple):
    sequences: Mapping[str, Packed]
    graphs: Graphs | None


class _GraphBatches(NamedPackedBatches):
    """The pairs of a batch weigh `total_weight` together."""

    IS_RECURRENT = False

    def __init__(self, examples: Sequence[GraphExample], plan: Plan, total_weight: int) -> None:
        super().__init__([example.sequences for example in examples], plan)
        self._graphs, self._total_weight = examples, total_weight

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> Any:
        packed = super()._pack(rows, keys, own)
        owner = packed["words"].owner
        classes: Any = np.full((*owner.shape, owner.shape[1]), NO_PAIR, np.int32)
        for row, members in enumerate(rows[own]):
            for number, at in enumerate(members):
                first, last = np.flatnonzero(owner[row] == number)[[0, -1]]
                block = classes[row, first : last + 1, first : last + 1]
                block[:] = NO_EDGE
                for pair, value in self._graphs[at].classes.items():
                    block[pair] = value
        pairs = sum(len(self._examples[at]["words"]) ** 2 for row in rows for at in row)
        weight: Any = np.full(len(owner), self._total_weight / pairs, np.float32)
        return Graphs(packed, classes, weight)


class LatentRatBatches(NamedPackedBatches):
    """Beside its examples, a batch has `graph_share` times as many graphs."""

    def __init__(self, examples: Sequence[EncodedExample], plan: Plan, graph_share: float) -> None:
        super().__init__([example.sequences for example in examples], plan)
        graphs = [example.graph for example in examples if example.graph]
        repeats = [
            times for times, example in zip(self._repeats, examples, strict=True) if example.graph
        ]
        size = min(math.ceil(plan.batch_size * graph_share), int(math.fsum(repeats)))
        own_plan = plan._replace(batch_size=size, seed=plan.seed + 1, repeats=repeats)
        self._graphs = _GraphBatches(graphs, own_plan, plan.batch_size) if size else None

    def at(self, step: int, share: int = 0, shares: int = 1) -> Batch:
        graphs = self._graphs.at(step, share, shares) if self._graphs else None
        return Batch(super().at(step, share, shares), graphs)
