import socket

import pytest


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    """No tracing, and no downloads: a look-up of any host fails the test."""
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"asked for {host}")
    )
