import shutil

import pytest

from qdmr_jax import Decomposition, Step
from qdmr_jax.tasks.qdmr.graph import references
from qdmr_jax.tasks.qdmr.operators import operator_of


@pytest.fixture(scope="session")
def decomposition_of():
    """Makes a result with no model."""

    def make(*steps, question="Why?", **fields):
        return Decomposition(
            question_text=question,
            steps=tuple(Step(text, references(text), operator_of(text), -0.1) for text in steps),
            **fields,
        )

    return make


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Chromium would otherwise look up its maker's hosts as it starts.
        no_network = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=program, args=no_network)


@pytest.fixture
def open_page(chromium):
    """Opens a file. The test fails if the page asks for anything else, or reports anything."""
    context, surprises = chromium.new_context(offline=True), []

    def open_(path):
        page, address = context.new_page(), path.as_uri()
        page.on("request", lambda request: request.url == address or surprises.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda report: surprises.append(report))
        page.goto(address)
        return page

    yield open_
    context.close()
    assert surprises == []
