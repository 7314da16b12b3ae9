"""Turns a request to stop into a flag, so that the loop can save before it leaves."""

import signal
import threading
from typing import Any, Self

from qdmr_jax.training.processes import gather

# Slurm's warning of a time limit is SIGUSR2. It asks for a requeue too, so it outranks the others.
_SIGNALS = (signal.SIGUSR2, signal.SIGTERM, signal.SIGINT)


class Stopped(Exception):
    """The run was saved and stopped on a signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal.Signals(signal_number).name)
        self.exit_status = 128 + signal_number


class StopSignals:
    def __init__(self) -> None:
        self._received: set[int] = set()
        self._earlier_handlers: dict[int, Any] = {}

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
            raise KeyboardInterrupt  # a second Ctrl-C does not wait for the save
        self._received.add(number)

    def received(self) -> int | None:
        """The signal that any process has had. Every process must ask, and all get one answer."""
        everywhere = set().union(*gather(list(self._received)))
        return next((number for number in _SIGNALS if number in everywhere), None)
