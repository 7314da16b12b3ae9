"""Puts compiled programs into the store, and loads them: when needed, or ahead of that."""

import contextlib
import logging
import pickle
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
from jax.experimental import serialize_executable

from qdmr_jax.layers import program_keys, program_store

logger = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A program's key, with the structures of its arguments and results."""

    key: str
    inputs: Any
    outputs: Any


class _Job(NamedTuple):
    foreseen: dict[Entry, Future[Any]]
    needed: set[Entry]


_jobs: list[_Job] = []  # those under way


def store(key: str, executable: Any) -> None:
    try:
        program_store.write(key, serialize_executable.serialize(executable)[0])
    except Exception:  # Not every back end can.
        logger.debug("Could not store the program %s", key, exc_info=True)


def load(entry: Entry, device: jax.Device) -> Any:
    """None if it has to be compiled."""
    for job in _jobs:
        job.needed.add(entry)
        ahead = job.foreseen.pop(entry, None)
        if ahead and not ahead.cancel() and (executable := ahead.result()):
            return executable
    return _deserialized(entry, device)


def _deserialized(entry: Entry, device: jax.Device) -> Any:
    if (stored := program_store.read(entry.key)) is None:
        return None
    try:
        return serialize_executable.deserialize_and_load(
            stored, entry.inputs, entry.outputs, device.client, [device]
        )
    except Exception:  # Each back end refuses in its own way, and compiling always works.
        logger.debug("Could not load the program %s", entry.key, exc_info=True)
        return None


@contextlib.contextmanager
def loading_ahead(*description: object) -> Iterator[None]:
    """Loads, on other threads, the programs that the last job of this description needed.

    A program is still chosen by its key, so a wrong guess costs only time.
    """
    device = jax.device_put(0).device
    name = program_keys.digest(program_keys.SOURCE, program_keys.environment(device), description)
    earlier = set()
    with contextlib.suppress(Exception):  # There is none, or a user's class in it is gone.
        earlier = pickle.loads(program_store.read(name) or b"")
    threads = ThreadPoolExecutor(2)  # the encoder and the search each take a while
    job = _Job({entry: threads.submit(_deserialized, entry, device) for entry in earlier}, set())
    _jobs.append(job)
    try:
        yield
    finally:
        _jobs.remove(job)
        threads.shutdown(cancel_futures=True)
    if job.needed != earlier:
        with contextlib.suppress(Exception):  # Not every user's class can be pickled.
            program_store.write(name, pickle.dumps(job.needed))
