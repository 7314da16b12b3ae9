import threading

import pytest

from qdmr_jax.errors import InputError
from qdmr_jax.io import windows


def test_a_quiet_source_holds_back_nothing():
    answered = threading.Event()

    def source():
        yield 1
        yield 2 if answered.wait(10) else "gave up"

    found = windows.ready_windows(source(), 100)
    assert next(found) == [1]
    answered.set()
    assert list(found) == [[2]]


def test_a_busy_source_fills_its_windows_and_a_fault_comes_last(monkeypatch):
    def source():
        yield from range(5)
        raise InputError("line 6")

    monkeypatch.setattr(windows, "PATIENCE_SECONDS", 60)
    found = windows.ready_windows(source(), 2)
    assert [next(found) for _ in range(3)] == [[0, 1], [2, 3], [4]]
    with pytest.raises(InputError, match="line 6"):
        next(found)
