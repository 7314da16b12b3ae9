"""Puts sequences of like length together, so that little is padding and they end together."""

import math
from collections.abc import Iterator, Sequence


def group_by_length(
    lengths: Sequence[int],
    size: int,
    rows: int = 1,
    width: float = math.inf,
    longest_first: bool = True,
) -> Iterator[list[list[int]]]:
    """Groups of at most `size` indices, each laid end to end in at most `rows` rows of `width`."""
    group: list[list[int]] = []
    count, room = 0, -1.0
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=longest_first):
        if count == size or (lengths[index] > room and len(group) == rows):
            yield group
            group, count, room = [], 0, -1
        if lengths[index] > room:
            group.append([])
            room = width
        group[-1].append(index)
        count, room = count + 1, room - lengths[index]
    if group:
        yield group
