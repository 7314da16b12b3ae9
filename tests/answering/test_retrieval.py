import pytest
from parses import ALIEN, CHAIN, CONTEST, JAWS, SCOTT, SPIELBERG, STEPS, read, search

from qdmr_jax.answering.fusion import Ranking, credited, fuse, ranked
from qdmr_jax.answering.names import Passage, candidates, named
from qdmr_jax.answering.retrieval import Retrieval
from qdmr_jax.answering.searches import merge_filters


def untitled(text):
    return Passage("", text)


def by_opening(text):
    return Passage.of(text, {})


def fused(whole, steps):
    return fuse(whole, [list(map(Ranking, searches)) for searches in steps], [], str, untitled)


def retrieve(question, steps, read=read, search=search, wants_answer=True, passage=by_opening):
    texts = [step.strip() for step in steps.split(";")]
    retrieval = Retrieval(question, texts, key=str, passage=passage, k=4, wants_answer=wants_answer)
    return retrieval.run(search, read)


def test_each_lists_best_comes_before_what_all_find_middling():
    assert fused("axy", [["bxy"], ["cxy"]]) == list("acbxy")


def test_a_step_passes_over_the_passage_that_an_earlier_step_took():
    assert fused("axy", [["az"], ["ab"]])[:2] == list("ab")


def test_a_step_that_fans_out_gets_one_turn():
    assert fused("ab", [["p", "q", "r"]]) == list("apbqr")


def test_a_named_title_goes_first_and_its_search_gives_up_its_later_turns():
    settled = ranked("Who made Jaws?", ["Duel is", "Hook is", "Jaws is"], by_opening)
    assert settled == (["Jaws is", "Duel is"], ["Hook is"])
    order = fuse("abcd", [[settled]], [], str, by_opening)
    assert order == ["a", "Jaws is", "b", "Duel is", "c", "d", "Hook is"]


def test_a_lead_counts_only_if_a_best_hit_names_it():
    order = fuse([JAWS, "b"], [], [[SCOTT, SPIELBERG]], str, by_opening)
    assert order == [JAWS, SPIELBERG, "b"]


def test_the_source_of_an_answer_moves_up():
    assert credited(Ranking("abc"), "c", untitled) == (list("cab"), [])
    assert credited(Ranking("a", "bc"), "c", untitled) == (list("ac"), ["b"])
    assert credited(Ranking("abc"), "z", untitled).hits == list("abc")


@pytest.mark.parametrize(
    ("text", "titles", "wanted"),
    [
        ("Who made Café Society?", ["Cafe Society (film)", "Society"], ["Cafe Society (film)"]),
        ("Who is Anne Of Cleves's father?", ["Anne", "Cleves", "Father"], []),
        ("Was President Abraham Lincoln tall?", ["Abraham Lincoln"], ["Abraham Lincoln"]),
        ("How big is Paris, Texas?", ["Paris", "Paris, Texas", "Texas"], ["Paris, Texas"]),
        ("when was ridley scott born", ["Ridley Scott", "Born", "", "?"], ["Ridley Scott"]),
    ],
)
def test_a_title_must_be_a_whole_name(text, titles, wanted):
    assert named(titles, text) == set(wanted)


def test_a_title_comes_from_the_metadata_or_else_the_opening():
    assert Passage.of(JAWS, {"title": "Sharks"}).title == "Sharks"
    texts = [SCOTT, "# The Third Man\nVienna is cold.", "He left.", "The end.", ""]
    titles = [Passage.of(text, {"title": None}).title for text in texts]
    assert titles == ["Ridley Scott", "The Third Man", "", "", ""]


def test_names_near_the_questions_words_are_the_first_candidates():
    text = "Jaws is an American film with Roy Scheider in it, directed by Steven A. Spielberg."
    found = candidates("Who is the director of Jaws?", Passage("Jaws", text))
    assert found == ["Steven A. Spielberg", "Roy Scheider"]


@pytest.mark.parametrize("read", [None, lambda *_: "Jaws", lambda *_: "Ridley Scott"])
def test_the_second_hop_is_found_with_no_reader_or_a_wrong_one(read):
    assert SPIELBERG in retrieve(CHAIN, STEPS[CHAIN], read).passages
    assert SPIELBERG not in retrieve(CHAIN, STEPS[CHAIN], read, passage=untitled).passages


def test_an_unsplit_question_is_followed_for_one_hop():
    assert list(retrieve(CHAIN, CHAIN, None).hits) == [CHAIN, "Steven Spielberg"]


def test_a_passage_full_of_names_costs_few_searches():
    cast = "Jaws stars " + ", ".join(f"Ann Lee{number}" for number in range(50))
    assert len(retrieve(CHAIN, STEPS[CHAIN], None, lambda _: [cast]).hits) == 2 + 4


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
