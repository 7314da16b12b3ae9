"""Places a graph's steps in rows, so that every edge runs downwards and none crosses a box."""

import dataclasses
import itertools
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

_ROW_GAP = 30
_COLUMN_GAP = 18


@dataclasses.dataclass(eq=False)
class Box:
    """A step or, with no width, the lane that an edge takes through a row."""

    width: float
    above: list["Box"]  # where its edges come from
    x: float = 0  # of the centre
    top: float = 0
    height: float = 0  # the row's, so that edges only bend between rows


class Layout(NamedTuple):
    steps: list[Box]
    edges: dict[tuple[int, int], list[Box]]  # by the indices of their ends, which are included
    width: float
    height: float


def _row_of_each(sources: Sequence[set[int]]) -> list[int]:
    """Each step sits just above the first row that needs it, which keeps edges short."""
    rows = [0] * len(sources)
    for step in reversed(range(len(sources))):
        for source in sources[step]:
            rows[source] = min(rows[source], rows[step] - 1)
    return [row - min(rows) for row in rows]


def _place_row(row: list[Box]) -> None:
    """Packs the boxes side by side, as near as that allows to those that feed them."""
    for box in row:
        box.x = fmean(source.x for source in box.above) if box.above else float("inf")
    row = sorted(row, key=lambda box: box.x)
    wanted = [(box, box.x) for box in row if box.above]
    row[0].x = 0
    for left, right in itertools.pairwise(row):
        right.x = left.x + (left.width + right.width) / 2 + _COLUMN_GAP
    shift = fmean(x - box.x for box, x in wanted) if wanted else 0
    for box in row:
        box.x += shift


def lay_out(sources: Sequence[set[int]], sizes: Sequence[tuple[float, float]]) -> Layout:
    """`sources` has the indices of the earlier steps that each uses; sizes are (width, height)."""
    row_of = _row_of_each(sources)
    rows: list[list[Box]] = [[] for _ in range(max(row_of) + 1)]
    steps = [Box(width, [], height=height) for width, height in sizes]
    edges = {}
    for step, box in enumerate(steps):
        rows[row_of[step]].append(box)
        for source in sorted(sources[step]):
            route = [steps[source]]
            for row in rows[row_of[source] + 1 : row_of[step]]:
                route.append(Box(0, [route[-1]]))
                row.append(route[-1])
            box.above.append(route[-1])
            edges[source, step] = [*route, box]

    top = 0.0
    for row in rows:
        _place_row(row)
        height = max(box.height for box in row)
        for box in row:
            box.top, box.height = top, height
        top += height + _ROW_GAP

    boxes = list(itertools.chain(*rows))
    left = min(box.x - box.width / 2 for box in boxes)
    for box in boxes:
        box.x -= left
    return Layout(steps, edges, max(box.x + box.width / 2 for box in boxes), top - _ROW_GAP)
