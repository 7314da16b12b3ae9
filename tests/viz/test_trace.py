import collections

import numpy as np
import pytest

from qdmr_jax.metrics.lf_em import logical_form_em
from qdmr_jax.models.transition.trace import explain
from qdmr_jax.models.transition.trace_actions import Score
from qdmr_jax.models.transition.trace_gold import Fall, find_fall
from qdmr_jax.search.settings import search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

QUESTION = "How many red boats go to Lima?"
GOLD = "boats; #1 that are red; #2 to Lima; number of #3"


@pytest.fixture(scope="module")
def explained(tiny_parser):
    def run(gold=None, question=QUESTION, search="paper", top_k=5):
        graph = Graph.from_text(gold) if gold else None
        return explain(tiny_parser.decoder, question, search_settings(search, top_k), graph)

    return run


def chain_to(prefix, actions):
    by_prefix, chain = {action.prefix: action for action in actions}, []
    while prefix:
        chain.insert(0, by_prefix[prefix])
        prefix = chain[0].parent
    return chain


@pytest.mark.parametrize("search", ["fast", "paper"])
def test_the_candidates_are_what_parse_returns(explained, tiny_parser, search):
    explanation, best = explained(search=search), tiny_parser.parse(QUESTION, search, top_k=5)
    for candidate, result in zip(explanation.candidates, (best, *best.alternatives), strict=True):
        chain = chain_to(tuple(candidate.path.symbols), explanation.actions)
        assert [(action.text, action.fate) for action in chain] == [
            (step.text, "kept") for step in result.steps
        ]
        assert chain[-1].total == pytest.approx(result.log_prob, abs=1e-4)


def test_every_action_has_the_score_that_the_model_gives_it(explained, tiny_parser):
    actions = explained().actions
    assert {action.fate for action in actions} == {"kept", "dropped"}
    for action in actions:
        steps = [link.text for link in chain_to(action.prefix, actions)]
        scored = tiny_parser.score(QUESTION, steps if action.ends_graph else [*steps, "boats"])
        log_probs = [step.log_prob for step in scored.steps[: action.step]]
        assert action.log_prob == pytest.approx(log_probs[-1], abs=1e-3)
        assert action.total == pytest.approx(sum(log_probs), abs=1e-3)


def test_only_kept_graphs_grow_and_they_fit_the_outer_beam(explained):
    actions = explained().actions
    kept = [action for action in actions if action.fate == "kept"]
    assert {action.parent for action in actions} <= {(), *(action.prefix for action in kept)}
    assert max(collections.Counter(action.step for action in kept).values()) <= 5


def test_attention_is_summed_within_words_and_averaged_over_a_step(explained, tiny_parser):
    decoder, question = tiny_parser.decoder, "Which boats are red? Xq"
    (best,) = explained(question=question, top_k=1).candidates
    graph = Graph.from_text(str(best.result))
    attention = decoder.inspect(question, graph).attention
    first_step = len(decoder.codec.encode_graph(Graph(graph.steps[:1]))) - 1
    pieces = len(decoder.codec.tokens(" Xq"))
    assert pieces > 1
    weights = attention[:first_step].mean(axis=0)
    assert len(best.focus[0].attention) == 5
    assert best.focus[0].attention[-1] == pytest.approx(weights[-1 - pieces : -1].sum())
    assert sum(best.focus[0].attention) == pytest.approx(1 - weights[0] - weights[-1], abs=1e-5)


def test_the_pointer_favours_the_step_that_the_search_chose(explained):
    best = explained(question="How many more hens than goats are there?", top_k=1).candidates[0]
    targets = [[pointer.target for pointer in focus.pointers] for focus in best.focus]
    assert targets == [[], [], [1], [2], [3, 4]]
    for earlier, focus in enumerate(best.focus):
        for target, probabilities in focus.pointers:
            assert len(probabilities) == earlier
            assert sum(probabilities) == pytest.approx(1, abs=1e-5)
            assert np.argmax(probabilities) + 1 == target


@pytest.mark.parametrize(
    ("gold", "blame", "step", "unknown"),
    [
        (GOLD, "exact", None, ()),
        ("boats; #1 to Lima; #2 that are red; number of #3", "equivalent", 2, ()),
        ("boats; #1 that are crimson; number of #2", "vocabulary", 2, ("crimson",)),
        ("boats; #1 that are red; Lima Lima go go", "model", 3, ()),
    ],
)
def test_blame(explained, gold, blame, step, unknown):
    verdict = explained(gold, search="greedy", top_k=1).verdict
    assert (verdict.blame, verdict.unknown_words) == (blame, unknown)
    assert (verdict.fall and verdict.fall.step) == step


def test_a_runner_up_is_the_models_fault_and_never_fell(explained):
    best, *others = explained().candidates
    runner_up = next(other for other in others if not other.is_equivalent_to(best))
    explanation = explained(str(runner_up.result))
    assert (explanation.verdict.blame, explanation.verdict.fall) == ("model", None)
    assert [found.rank for found in explanation.candidates if found.is_gold] == [runner_up.rank]


def test_a_better_graph_that_greedy_misses_is_the_searchs_fault(
    explained, tiny_parser, jumbled_questions
):
    for question in jumbled_questions:
        better, greedy = (tiny_parser.parse(question, search) for search in ("paper", "greedy"))
        is_same = logical_form_em(str(greedy), str(better), question)
        if better.log_prob > greedy.log_prob + 0.01 and not is_same:
            break
    explanation = explained(str(better), question, "greedy", top_k=1)
    assert explanation.verdict.blame == "search"
    gold = chain_to(tuple(explanation.candidates[-1].path.symbols), explanation.actions)
    first_lost = next(action for action in gold if action.fate != "kept")
    assert first_lost.step == explanation.verdict.fall.step
    assert gold[-1].total == pytest.approx(better.log_prob, abs=1e-3)


def test_the_fall_is_the_first_symbol_not_followed(tiny_parser):
    codec = tiny_parser.decoder.codec
    gold = tuple(codec.encode_graph(Graph.from_text("boats; #1 that are red")))

    def fall(expanded, is_proposed):
        proposals = {gold[:end]: {gold[end]: Score(0, 0)} for end in range(expanded + 1)}
        if not is_proposed:
            proposals[gold[:expanded]] = {}
        return find_fall(codec, proposals, gold)

    assert fall(0, False) == Fall(1, "", "boats", False)
    assert fall(1, True) == Fall(1, "boats", "[A2]", True)
    assert fall(2, False) == Fall(2, "", "#1", False)
    assert fall(5, True) == Fall(2, "#1 that are", "red", True)
    assert fall(6, False) == Fall(2, "#1 that are red", "[END]", False)
