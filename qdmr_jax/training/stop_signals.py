"""Turns a request to stop into a flag, so that the loop can save before it leaves."""

import signal
import threading
import time
from typing import Any, Self

import jax

from qdmr_jax.training.processes import gather

# Slurm's warning of a time limit is SIGUSR2. It asks for a requeue too, so it outranks the others.
_SIGNALS = (signal.SIGUSR2, signal.SIGTERM, signal.SIGINT)
_SECONDS_BETWEEN_EXCHANGES = 1.0


class Stopped(Exception):
    """The run was saved and stopped on a signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


class StopSignals:
    def __init__(self) -> None:
        self._received: set[int] = set()
        self._earlier_handlers: dict[int, Any] = {}
        self._stride, self._steps_since, self._exchanged_at = 1, 0, time.monotonic()

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            self._earlier_handlers = {
                number: signal.signal(number, self._note) for number in _SIGNALS
            }
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier_handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, _: object) -> None:
        if number == signal.SIGINT and number in self._received:
            raise KeyboardInterrupt  # a second Ctrl-C does not wait for another save
        self._received.add(number)

    def poll(self) -> int | None:
        """`received`, for every step to call. Several processes exchange about once a second.

        An exchange makes each host wait for its devices. They must all make it at the same step,
        so each exchange settles the number of steps to the next.
        """
        self._steps_since += 1
        if jax.process_count() > 1 and self._steps_since < self._stride:
            return None
        seconds = max(time.monotonic() - self._exchanged_at, 1e-6)
        affordable = int(self._steps_since * _SECONDS_BETWEEN_EXCHANGES / seconds)
        number, self._stride = self._exchange(max(1, min(affordable, 2 * self._stride)))
        self._steps_since, self._exchanged_at = 0, time.monotonic()
        return number

    def received(self) -> int | None:
        """The signal that any process has had. Every process must ask, and all get one answer."""
        return self._exchange(self._stride)[0]

    def _exchange(self, stride: int) -> tuple[int | None, int]:
        received, strides = zip(*gather((list(self._received), stride)), strict=True)
        everywhere = set().union(*received)
        return next((number for number in _SIGNALS if number in everywhere), None), min(strides)
