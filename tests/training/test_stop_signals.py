import signal
import types

import jax
import pytest

from qdmr_jax.training import stop_signals


@pytest.mark.parametrize(("step_seconds", "most_exchanges"), [(0.01, 16), (0.3, 340), (5, 1000)])
def test_processes_exchange_signals_about_once_a_second(monkeypatch, step_seconds, most_exchanges):
    step, exchanges = 0, []

    def gather(own):
        exchanges.append(step)
        return [own, ([signal.SIGTERM] if step >= 1000 else [], own[1])]

    clock = types.SimpleNamespace(monotonic=lambda: step * step_seconds)
    monkeypatch.setattr(stop_signals, "time", clock)
    monkeypatch.setattr(stop_signals, "gather", gather)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    signals, number = stop_signals.StopSignals(), None
    while number is None:
        step += 1
        number = signals.poll()
    assert number == signal.SIGTERM
    assert len(exchanges) <= most_exchanges + 1
    assert (step - 1000) * step_seconds <= 1
