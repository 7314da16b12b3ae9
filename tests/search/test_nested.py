"""The search against enumeration and against Algorithm 1 in plain Python, on a toy model."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qdmr_jax.models.transition.symbols import END, NEXT_STEP
from qdmr_jax.search.nested import Bounds, Sizes, nested_search, write_slots

pytestmark = pytest.mark.heavy

QUESTIONS = 24


def toy_model(seed, words, sharpness=1.5):
    """log P(next | question, the two symbols before). No step may be empty."""
    symbols = 2 + words
    logits = np.random.default_rng(seed).normal(0, sharpness, (QUESTIONS, *[symbols] * 3))
    logits[..., END] -= 1
    logits[:, :, NEXT_STEP, :2] = -np.inf
    return np.asarray(jax.nn.log_softmax(logits.astype(np.float32)))


@functools.partial(jax.jit, static_argnames="sizes")
def compiled_search(model, bounds, sizes):
    def step(cache, rows):
        # The symbol before the last comes from the cache, so a wrong history gives a wrong score.
        slot = rows.history[jnp.arange(sizes.chunk), jnp.maximum(rows.position - 1, 0)]
        log_probs = model[rows.question, jnp.where(rows.position > 0, cache[slot], 0), rows.symbol]
        padded = jnp.pad(log_probs, ((0, 0), (0, sizes.inner)), constant_values=-jnp.inf)
        return padded, write_slots(cache, rows.symbol, rows.first_slot)

    return nested_search(step, jnp.zeros(sizes.slots, jnp.int32), bounds, sizes)[0]


def run(model, sizes, wanted, floor=-math.inf, margin=math.inf):
    values = (wanted, floor, margin, sizes.symbols)
    bounds = Bounds(*(np.broadcast_to(value, len(model)) for value in (*values, values[0])))
    return jax.device_get(compiled_search(model, bounds, sizes))


def graphs_of(result, question, wanted):
    found = []
    for score, parent, symbol, *_ in zip(
        *(part[question] for part in result.finished), strict=True
    ):
        symbols = [int(symbol)]
        while score > -np.inf and result.tree.nodes.position[parent] > 0:
            symbols.insert(0, int(result.tree.nodes.symbol[parent]))
            parent = result.tree.nodes.parent[parent]
        if score > -np.inf:
            found.append((pytest.approx(float(score), abs=1e-4), tuple(symbols)))
    return found[:wanted]


def extensions(model, score, symbols):
    before, last = (0, NEXT_STEP, *symbols)[-2:]
    for symbol, log_prob in enumerate(model[before, last]):
        if log_prob > -np.inf:
            yield score + float(log_prob), (*symbols, symbol)


def best(count, candidates):
    return sorted(candidates, reverse=True)[:count]


def every_graph(model, limit, score=0.0, symbols=()):
    if symbols[-1:] == (END,):
        yield score, symbols
    elif len(symbols) < limit:
        for longer in extensions(model, score, symbols):
            yield from every_graph(model, limit, *longer)


def algorithm_1(model, sizes):
    graphs, finished = [(0.0, ())], []
    while graphs:
        candidates = []
        for graph in graphs:
            actions, closed = [graph], []
            while actions := [action for action in actions if len(action[1]) < sizes.symbols]:
                kept = best(
                    sizes.inner, [new for old in actions for new in extensions(model, *old)]
                )
                closed += [action for action in kept if action[1][-1] in (NEXT_STEP, END)]
                actions = [action for action in kept if action[1][-1] not in (NEXT_STEP, END)]
            candidates += best(sizes.inner, closed)
        kept = best(sizes.outer, candidates)
        finished += [graph for graph in kept if graph[1][-1] == END]
        graphs = [graph for graph in kept if graph[1][-1] != END]
    return best(sizes.outer, finished)


def sizes_of(inner, outer, **changes):
    return Sizes(inner, outer, slots=16384, chunk=7, symbols=12, steps=12)._replace(**changes)


def assert_same_graphs(found, expected):
    """A model with so short a memory gives the same score to some reorderings of a graph."""
    assert [score for score, _ in found] == [score for score, _ in expected]
    tied = len({round(score, 4) for score, _ in expected}) < len(expected)
    assert tied or found == expected


def test_a_wide_search_equals_exhaustive_enumeration():
    model = toy_model(seed=0, words=2)[:4]
    result = run(model, sizes_of(64, 64, symbols=5), wanted=64)
    for question in range(len(model)):
        expected = best(64, every_graph(model[question], limit=5))
        assert len(expected) == 50
        assert graphs_of(result, question, 64) == expected


@pytest.mark.parametrize("rounds", [{}, {"chunks": 1, "chunk": 25}], ids=["cpu", "accelerator"])
@pytest.mark.parametrize(("inner", "outer"), [(1, 1), (2, 4), (3, 2), (5, 5)])
def test_a_narrow_search_equals_algorithm_1(inner, outer, rounds):
    sizes, model = sizes_of(inner, outer, **rounds), toy_model(seed=inner, words=7)
    expected = [algorithm_1(own, sizes) for own in model]
    assert any(NEXT_STEP in graphs[0][1] for graphs in expected if graphs)
    for wanted in {1, outer}:
        result = run(model, sizes, wanted)
        assert result.is_done.all()
        for question, graphs in enumerate(expected):
            assert_same_graphs(graphs_of(result, question, wanted), graphs[:wanted])


def test_the_sequences_that_are_written_out_are_those_of_the_tree():
    model = toy_model(seed=5, words=7)
    result = run(model, sizes_of(5, 5), wanted=5)
    for question in range(QUESTIONS):
        for rank, (_, symbols) in enumerate(graphs_of(result, question, 5)):
            written, scores = (
                at[question, rank, : len(symbols)] for at in result.finished_sequences
            )
            padded = (0, NEXT_STEP, *symbols)
            each = [model[question][padded[at : at + 3]] for at in range(len(symbols))]
            assert tuple(written) == symbols and scores == pytest.approx(np.cumsum(each), abs=1e-4)


def flat_beam(model, sizes):
    beam, finished = [(0.0, ())], []
    while beam := [one for one in beam if len(one[1]) < sizes.symbols]:
        kept = best(sizes.inner, [new for old in beam for new in extensions(model, *old)])
        finished += [one for one in kept if one[1][-1] == END]
        beam = [one for one in kept if one[1][-1] != END]
    return best(sizes.inner, finished)


def test_without_nesting_it_equals_a_flat_beam():
    sizes, model = sizes_of(3, 3, is_nested=False), toy_model(seed=2, words=7)
    expected = [flat_beam(own, sizes) for own in model]
    assert expected != [algorithm_1(own, sizes) for own in model]
    for wanted in (1, 3):
        result = run(model, sizes, wanted)
        for question, graphs in enumerate(expected):
            assert_same_graphs(graphs_of(result, question, wanted), graphs[:wanted])


def test_a_floor_below_the_result_saves_work_and_changes_nothing():
    sizes, model = sizes_of(5, 5), toy_model(seed=5, words=7)
    plain = run(model, sizes, wanted=1)
    floored = run(model, sizes, wanted=1, floor=plain.finished.score[:, 0].astype(float) - 0.01)
    assert floored.tree.size < plain.tree.size
    for question in range(QUESTIONS):
        assert floored.finished.score[question, 0] == plain.finished.score[question, 0]


def test_a_margin_trades_exactness_for_work_but_never_misreports_a_score():
    sizes, model = sizes_of(5, 5), toy_model(seed=5, words=7)
    narrow, wide, exact = (run(model, sizes, 1, margin=margin) for margin in (0.5, 50.0, math.inf))
    assert narrow.tree.size < wide.tree.size / 3
    assert (wide.finished.score[:, 0] == exact.finished.score[:, 0]).all()
    has_ended = narrow.finished.score[:, 0] > -np.inf
    assert has_ended.mean() > 0.5 and (narrow.cut_score[~has_ended] > -np.inf).all()
    for question in np.flatnonzero(has_ended):
        ((score, symbols),) = graphs_of(narrow, question, 1)
        padded = (0, NEXT_STEP, *symbols)
        assert score == sum(model[question][padded[at : at + 3]] for at in range(len(symbols)))


def test_a_search_that_cannot_end_says_so():
    model = toy_model(seed=1, words=7).copy()
    model[0, ..., END] = -np.inf
    result = run(model, sizes_of(5, 5), wanted=1)
    assert graphs_of(result, 0, 1) == []
    assert result.cut_score[0] > -np.inf


def test_a_search_that_goes_in_circles_keeps_the_best_ending_that_it_passed():
    sizes, model = sizes_of(1, 1), toy_model(seed=1, words=7).copy()
    model[..., END] -= 50
    result = run(model, sizes, wanted=1)
    for question, own in enumerate(model):
        greedy, endings = (0.0, ()), []
        for _ in range(sizes.symbols):
            longer = list(extensions(own, *greedy))
            greedy, endings = max(longer), endings + [one for one in longer if one[1][-1] == END]
        assert graphs_of(result, question, 1) == []
        assert graphs_of(result._replace(finished=result.best_ending), question, 1) == [
            max(endings)
        ]


def test_running_out_of_slots_is_reported_and_spoils_no_finished_question():
    sizes, model = sizes_of(1, 1), toy_model(seed=1, words=7)
    result = run(model, sizes._replace(slots=160), wanted=1)
    assert 0 < result.is_done.sum() < QUESTIONS
    for question in np.flatnonzero(result.is_done):
        assert graphs_of(result, question, 1) == algorithm_1(model[question], sizes)
