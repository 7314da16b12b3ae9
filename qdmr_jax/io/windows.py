"""Groups a stream's items, without waiting on a pipe that has gone quiet."""

import itertools
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")

PATIENCE_SECONDS = 0.05  # how long a window's first item waits for others


def full_windows(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of `size` items, and then the rest."""
    items = iter(items)
    while window := list(itertools.islice(items, size)):
        yield window


def ready_windows(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Lists of what has arrived, up to `size` items. What came before a fault is given first."""
    # An item is in a list of its own; the end is None, or the error that reading met.
    arrived: queue.Queue[Any] = queue.Queue(maxsize=size)

    def read() -> None:
        try:
            for item in items:
                arrived.put([item])
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    window: list[Item] = []
    deadline = 0.0
    while True:
        try:
            entry = arrived.get(timeout=max(0, deadline - time.monotonic()) if window else None)
        except queue.Empty:
            entry = []
        if not isinstance(entry, list):
            break
        if not window:
            deadline = time.monotonic() + PATIENCE_SECONDS
        window += entry
        if not entry or len(window) == size:
            yield window
            window = []
    if window:
        yield window
    if entry is not None:
        raise entry
