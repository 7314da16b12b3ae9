"""XLA on CPU lacks bfloat16 kernels for some layouts, and says so only when a program runs."""

import numpy as np
import pytest

from qdmr_jax import Parser
from qdmr_jax.tasks.qdmr.graph import Graph

QUESTION = "How many red boats go to Lima?"


@pytest.fixture(scope="module")
def narrow_parser(tiny_workdir):
    return Parser.load(tiny_workdir, precision="bfloat16")


def test_one_question_and_a_batch_parse_as_in_float32(tiny_parser, narrow_parser):
    wanted = tiny_parser.parse(QUESTION)
    for found in (narrow_parser.parse(QUESTION), *narrow_parser.parse_batch([QUESTION] * 4)):
        assert str(found) == str(wanted)
        assert found.log_prob == pytest.approx(wanted.log_prob, abs=0.1)


def test_a_graph_is_inspected_as_in_float32(tiny_parser, narrow_parser):
    graph = Graph.from_text("boats; #1 that are red; #2 to Lima; number of #3")
    wanted, found = (p.decoder.inspect(QUESTION, graph) for p in (tiny_parser, narrow_parser))
    np.testing.assert_allclose(found.attention, wanted.attention, atol=0.05)
    np.testing.assert_allclose(found.edges, wanted.edges, atol=0.05)
