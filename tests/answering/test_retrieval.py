import pytest
from parses import ALIEN, CHAIN, CONTEST, JAWS, SCOTT, SPIELBERG, STEPS, read, search

from qdmr_jax.answering.fusion import fuse
from qdmr_jax.answering.retrieval import Retrieval, merge_filters


def retrieve(question, steps, read=read, search=search, wants_answer=True):
    texts = [step.strip() for step in steps.split(";")]
    return Retrieval(question, texts, key=str, k=4, wants_answer=wants_answer).run(search, read)


def test_each_lists_best_comes_before_what_all_find_middling():
    assert fuse("axy", [["bxy"], ["cxy"]], str) == list("acbxy")


def test_a_step_passes_over_the_passage_that_an_earlier_step_took():
    assert fuse("axy", [["az"], ["ab"]], str)[:2] == list("ab")


def test_a_step_that_fans_out_gets_one_turn():
    assert fuse("ab", [["p", "q", "r"]], str) == list("apbqr")


def test_a_filter_is_searched_for_with_what_it_filters():
    steps = ["novels", "#1 that won", "#2 in 1999", "author of #3"]
    assert merge_filters(steps) == ["novels that won in 1999", "author of #1"]
    shared = ["novels", "#1 that won", "#1 besides #2"]
    assert merge_filters(shared) == shared


def test_every_hop_is_found_and_the_comparison_is_not_searched_for():
    findings = retrieve(CONTEST, STEPS[CONTEST])
    assert set(findings.passages) == {JAWS, ALIEN, SPIELBERG, SCOTT}
    assert (findings.answers.final, len(findings.hits)) == ("Alien", 5)


def test_without_an_answer_to_give_only_needed_steps_are_read():
    asked = []
    findings = retrieve(
        CHAIN, STEPS[CHAIN], lambda q, p: asked.append(q) or read(q, p), search, False
    )
    assert asked == ["Who is the director of Jaws?"]
    assert SPIELBERG in findings.passages


def test_a_poor_parse_falls_back_on_the_whole_question():
    findings = retrieve(CHAIN, "novel ;age of #1", lambda q, _: "Ohio" if q == CHAIN else "")
    assert findings.passages[0] == search(CHAIN)[0]
    assert findings.answers.final == "Ohio"


def test_a_fault_in_the_search_is_not_hidden():
    with pytest.raises(KeyError, match="step 1"):
        retrieve(CHAIN, STEPS[CHAIN], search={CHAIN: [JAWS]}.__getitem__)


@pytest.mark.parametrize("wants_answer", [True, False])
def test_people_who_are_compared_are_searched_for(wants_answer):
    steps = "director of Jaws ;director of Alien ;which is older of #1 , #2"
    findings = retrieve(CONTEST, steps, wants_answer=wants_answer)
    assert set(findings.passages) == {JAWS, ALIEN, SPIELBERG, SCOTT}
