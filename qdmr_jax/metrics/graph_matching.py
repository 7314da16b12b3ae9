"""The best one-to-one mapping between two small directed graphs, by branch and bound."""

import heapq
import itertools

import numpy as np
from scipy.optimize import linear_sum_assignment

# Work is counted in cells of assignment problems, never in seconds, so that every machine gives
# the same answer. A problem's fixed cost is about that of _OVERHEAD cells.
WORK_BOUND = 10_000_000
_OVERHEAD = 1000
TOLERANCE = 1e-9


def best_match(savings: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[float, bool]:
    """The most that a mapping can save, and whether that is proved.

    Mapping node i of the first graph to node j of the second saves `savings[i, j]`, which is
    positive, and each edge that both adjacency matrices then share saves 2. Loops are ignored.
    """
    if len(first) > len(second):
        savings, first, second = savings.T, second, first
    first, second = (graph - np.diag(graph.diagonal()) for graph in (first, second))
    order = _connected_order(first)
    search = _Search(savings[order], first[np.ix_(order, order)], second)
    is_exact = search.run()
    return search.best, is_exact


def problems_allowed(count: int, others: int) -> int:
    """How many partial mappings a search between graphs of these sizes may bound."""
    return WORK_BOUND // (count * others + _OVERHEAD)


def _connected_order(graph: np.ndarray) -> list[int]:
    """Each node has as many edges to those before it as possible, which tightens bounds early."""
    links = graph + graph.T
    priority = links.sum(axis=1) / (2 * len(graph) + 1)
    order = []
    for _ in graph:
        order.append(int(priority.argmax()))
        priority += links[order[-1]]
        priority[order[-1]] = -np.inf
    return order


class _Search:
    """Maps the first graph's nodes in order, always extending the most promising mapping."""

    def __init__(self, savings: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
        self._savings, self._first, self._second = savings, first, second
        self._rows = np.arange(len(first))
        self.best = 0.0

    def run(self) -> bool:
        """False if the work ran out first."""
        count, others = self._savings.shape
        problems_left = problems_allowed(count, others)
        serial = itertools.count()
        heap: list[tuple[float, int, list[int]]] = [(-self._bound([]), 0, [])]
        while heap and -heap[0][0] > self.best + TOLERANCE:
            if problems_left <= 0:
                return False
            _, _, images = heapq.heappop(heap)
            for image in range(others):
                if image not in images:
                    problems_left -= 1
                    bound = self._bound([*images, image])
                    if bound > self.best + TOLERANCE:
                        # Among equal bounds, the newest and so the deepest comes first.
                        heapq.heappush(heap, (-bound, -next(serial), [*images, image]))
        return True

    def _saved(self, images: list[int]) -> float:
        done = len(images)
        shared = self._first[:done, :done] * self._second.take(images, 0).take(images, 1)
        return float(self._savings[self._rows[:done], images].sum() + 2 * shared.sum())

    def _bound(self, images: list[int]) -> float:
        """No mapping that starts with `images` saves more. Also tries one such mapping."""
        done, first = len(images), self._first
        free = [node for node in range(len(self._second)) if node not in images]
        second = self._second.take(images + free, 0).take(images + free, 1)
        gains = self._savings[done:].take(free, 1) + 2 * (
            first[done:, :done] @ second[done:, :done].T
            + first[:done, done:].T @ second[:done, done:]
        )
        # An edge between unmapped nodes may yet be shared; each of its ends hopes for half.
        for axis in (0, 1):
            gains += np.minimum.outer(first[done:, done:].sum(axis), second[done:, done:].sum(axis))
        rows, columns = linear_sum_assignment(gains, maximize=True)
        bound = self._saved(images) + gains[rows, columns].sum()
        if bound > self.best + TOLERANCE:
            self.best = max(self.best, self._saved(images + [free[column] for column in columns]))
        return float(bound)
