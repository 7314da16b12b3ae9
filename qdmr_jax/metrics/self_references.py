"""The mapping that GED's reference (networkx 2.4) finds when a step refers to itself.

The reference settles one node or pair of nodes at a time. It lets a pair's loop stand for any spare
edge between the other node and one that is already settled. What a mapping saves therefore depends
on the order of settling, so this search keeps to the reference's order.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from qdmr_jax.metrics import graph_matching


class _State(NamedTuple):
    pairs: tuple[tuple[int, int], ...]  # settled by mapping; other settled nodes have no partner
    left: tuple[int, ...]  # the prediction's nodes that are not settled
    right: tuple[int, ...]  # the gold's
    saved: float
    partners: dict[int, int] | None  # the best assignment of the rest by label, if it is known


def best_match_with_loops(
    savings: np.ndarray, prediction: np.ndarray, gold: np.ndarray
) -> tuple[float, bool]:
    """As `graph_matching.best_match`, for adjacency matrices that may have loops."""
    both_loop = np.outer(prediction.diagonal(), gold.diagonal())
    saved, is_exact = graph_matching.best_match(savings + 2 * both_loop, prediction, gold)
    if not (prediction.trace() or gold.trace()):
        return saved, is_exact
    search = _OrderedSearch(savings, prediction, gold, saved)
    is_exact = search.run()
    return search.best, is_exact


def _loop_matches(
    loop: np.ndarray, spare: np.ndarray, other_loop: np.ndarray, other_spare: np.ndarray
) -> np.ndarray:
    """How many more edges two nodes share if a loop matches anything."""
    return np.minimum(np.minimum(loop + spare, other_loop + other_spare), loop + other_loop)


class _OrderedSearch:
    def __init__(
        self, savings: np.ndarray, first: np.ndarray, second: np.ndarray, best: float
    ) -> None:
        self._savings, self.best = savings, best
        self._loops = first.diagonal(), second.diagonal()
        self._graphs = [graph - np.diag(graph.diagonal()) for graph in (first, second)]
        self._links = [graph + graph.T for graph in self._graphs]

    def run(self) -> bool:
        """False if the work ran out first."""
        count, others = self._savings.shape
        states_left = graph_matching.problems_allowed(count, others)
        serial = itertools.count()
        start = _State((), tuple(range(count)), tuple(range(others)), 0.0, None)
        heap = [(-np.inf, 0, start)]
        while heap and -heap[0][0] > self.best + graph_matching.TOLERANCE:
            if states_left <= 0:
                self._beam(
                    start, graph_matching.problems_allowed(count, others) // (count * others)
                )
                return False
            for state in self._next_states(heapq.heappop(heap)[2]):
                states_left -= 1
                self.best = max(self.best, state.saved)
                if state.left and state.right:
                    # Among equal bounds, the newest and so the deepest comes first.
                    heapq.heappush(heap, (-round(self._bound(state), 10), -next(serial), state))
        return True

    def _beam(self, start: _State, width: int) -> None:
        """A fair answer where the work ran out: best first seldom reaches a whole mapping."""
        beam = [start] if width else []
        while beam:
            states = [state for earlier in beam for state in self._next_states(earlier)]
            self.best = max(self.best, *(state.saved for state in states))
            unfinished = (state for state in states if state.left and state.right)
            beam = heapq.nlargest(
                width, unfinished, key=lambda state: round(self._bound(state), 10)
            )

    def _partners_by_label(self, state: _State) -> dict[int, int]:
        """Solved as a square problem, with a stand-in for each node, so that ties fall alike."""
        count, others = len(state.left), len(state.right)
        costs = np.zeros((count + others, others + count))
        costs[:count, :others] = 2 - self._savings.take(state.left, 0).take(state.right, 1)
        costs[:count, others:] = np.where(np.eye(count), 1, np.inf)
        costs[count:, :others] = np.where(np.eye(others), 1, np.inf)
        columns = linear_sum_assignment(costs)[1]
        return {
            node: state.right[column]
            for node, column in zip(state.left, columns, strict=False)
            if column < others
        }

    def _next_states(self, state: _State) -> Iterator[_State]:
        """Settles the first node in every way; or its partner, if as many gold nodes are left."""
        node, left, right = state.left[0], state.left, state.right
        partners = state.partners or self._partners_by_label(state)
        moves: list[tuple[int | None, int | None]]
        if len(left) > len(right):
            moves = [(node, other) for other in (*right, None)]
        else:
            moves = [(other, partners[node]) for other in (*left, None)]
        for one, other in moves:
            pairs, saved = state.pairs, state.saved
            if one is not None and other is not None:
                pairs, saved = (*pairs, (one, other)), saved + self._saving(state, one, other)
            yield _State(
                pairs,
                tuple(n for n in left if n != one),
                tuple(n for n in right if n != other),
                saved,
                partners if (one, other) == (node, partners.get(node)) else None,
            )

    def _saving(self, state: _State, one: int, other: int) -> float:
        first, second = self._graphs
        shared = sum(
            first[one, a] * second[other, b] + first[a, one] * second[b, other]
            for a, b in state.pairs
        )
        spare, other_spare = (
            links.sum() - links.take(unsettled).sum() - shared
            for links, unsettled in (
                (self._links[0][one], state.left),
                (self._links[1][other], state.right),
            )
        )
        shared += _loop_matches(self._loops[0][one], spare, self._loops[1][other], other_spare)
        return float(self._savings[one, other] + 2 * shared)

    def _bound(self, state: _State) -> float:
        """No mapping that goes on from this state saves more."""
        outward, inward, within, loops, degrees, edges_left = [], [], [], [], [], []
        for side, nodes in enumerate((state.left, state.right)):
            graph, mapped = self._graphs[side], [pair[side] for pair in state.pairs]
            outward.append(graph.take(nodes, 0).take(mapped, 1))
            inward.append(graph.take(nodes, 1).take(mapped, 0).T)
            within.append(graph.take(nodes, 0).take(nodes, 1))
            loops.append(self._loops[side].take(nodes))
            degrees.append(self._links[side].take(nodes, 0).sum(1))
            edges_left.append(degrees[-1].sum() - within[-1].sum() + loops[-1].sum())
        shared = outward[0] @ outward[1].T + inward[0] @ inward[1].T
        spare, other_spare = degrees[0][:, None] - shared, degrees[1] - shared
        edges = 2 * (shared + _loop_matches(loops[0][:, None], spare, loops[1], other_spare))
        # An edge between unsettled nodes may yet be shared; each of its ends hopes for half.
        for axis in (0, 1):
            edges += np.minimum.outer(within[0].sum(axis), within[1].sum(axis))
        labels = self._savings.take(state.left, 0).take(state.right, 1)
        return state.saved + min(_most(labels + edges), _most(labels) + 2 * min(edges_left))


def _most(gains: np.ndarray) -> float:
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())
