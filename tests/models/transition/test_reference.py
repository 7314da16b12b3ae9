"""The slow search over equations.py, and what happens when an equation is edited."""

import dataclasses

import jax
import jax.numpy as jnp
import pytest

from qdmr_jax import Parser
from qdmr_jax.cli.main import main
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition import equations, reference
from qdmr_jax.tasks.qdmr.task import TINY_DATA

pytestmark = pytest.mark.heavy


def summary(result):
    graphs = (result, *result.alternatives)
    return [(str(graph), pytest.approx(graph.log_prob, abs=1e-3)) for graph in graphs]


def test_the_quick_search_finds_what_the_reference_does(tiny_workdir, tiny_parser):
    model = load_model(tiny_workdir)
    assert not model.uses_reference
    slow = Parser(dataclasses.replace(model, uses_reference=True), "float32")
    for question in ("How many red boats go to Lima?", "Which goats are brown?"):
        assert summary(slow.parse(question, top_k=3)) == summary(
            tiny_parser.parse(question, top_k=3)
        )
    long = ["goats", *(f"#{step} that are brown" for step in range(1, 12))]
    assert summary(slow.score(question, long)) == summary(tiny_parser.score(question, long))


@pytest.fixture
def mean_for_max(monkeypatch):
    def mean(attended, counts):
        return jnp.where(counts[..., None], attended, 0).sum(2) / counts.sum(2, keepdims=True)

    def forget():
        reference._agree.cache_clear()
        jax.clear_caches()

    monkeypatch.setattr(equations, "pool", mean)
    forget()
    yield
    forget()


def test_one_edit_to_an_equation_is_noticed_and_then_decoded(mean_for_max, tmp_path, capsys):
    flags = ["--config.eval.max_examples=0", "--config.model.dropout=0"]
    assert main(["train", "--config=tiny", f"--workdir={tmp_path}", *flags]) == 0
    assert "disagree" in capsys.readouterr().err
    rows = list(read_rows(TINY_DATA / "train.csv", []))
    results = Parser.load(tmp_path, precision="float32").parse_batch(
        [row.question_text for row in rows], "greedy"
    )
    assert [str(result) for result in results] == [row.decomposition for row in rows]
