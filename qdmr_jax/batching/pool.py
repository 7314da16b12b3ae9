"""Shares batches out among this process's devices."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import jax

Copy = TypeVar("Copy")
Request = TypeVar("Request")
Result = TypeVar("Result")


class DevicePool(Generic[Copy]):
    """Holds a copy of a model on each device, which works on `at_once` batches at a time."""

    def __init__(self, place: Callable[[jax.Device], Copy], at_once: int = 1) -> None:
        self.copies = [place(device) for device in jax.local_devices()]
        self.workers = len(self.copies) * at_once

    def map(
        self,
        work: Callable[[Copy, list[list[Request]]], Sequence[Result]],
        requests: Sequence[Request],
        groups: Iterable[list[list[int]]],
    ) -> Iterator[tuple[int, Result]]:
        """Each request's index and result. `groups`, from `group_by_length`, go out in turn."""

        def run(copy: Copy, rows: list[list[int]]) -> Iterator[tuple[int, Result]]:
            results = work(copy, [[requests[at] for at in row] for row in rows])
            return zip(itertools.chain(*rows), results, strict=True)

        with ThreadPoolExecutor(self.workers) as threads:
            for found in threads.map(run, itertools.cycle(self.copies), groups):
                yield from found
