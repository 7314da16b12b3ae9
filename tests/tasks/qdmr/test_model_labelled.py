import collections
import random
import re

import pytest

from qdmr_jax.tasks.qdmr.model_labelled import (
    CONSTRAINT_SHARES,
    FOLDER,
    SHARES,
    Templates,
    constraint_examples,
    model_labelled,
    words_of,
)

CONSTRAINT_FILES = [name for shares in CONSTRAINT_SHARES.values() for name in shares]


def test_slots_agree_between_the_question_and_its_steps():
    words = {"pet": ["{size} dog/{size} dogs", "wolf/wolves"], "size": ["big", "small"]}
    template = (1, "{pet.1^} [or|and] [|a] {pet2}?", "{pet} ;{pet2.1} ;#1 , #2")
    templates, chance = Templates("FARM", words, [template]), random.Random(0)
    drawn = {(question, graph.steps) for question, graph in map(templates.draw, [chance] * 300)}
    assert len(drawn) == 16
    assert ("Big dogs or a wolf?", ("big dog", "wolves", "#1 , #2")) in drawn
    assert ("Wolves and small dog?", ("wolf", "small dogs", "#1 , #2")) in drawn


@pytest.mark.parametrize("name", [*SHARES, *CONSTRAINT_FILES])
def test_every_template_gives_a_connected_graph_with_no_syntax_left(name):
    templates, chance = Templates.read(FOLDER / f"{name}.toml"), random.Random(0)
    for _, *template in templates.templates * 20:
        question, graph = templates.fill(*template, chance)
        assert not re.search(r"[{}\[\]|@]", f"{question} {graph}")
        used = set(map(int, re.findall(r"#(\d+)", str(graph))))
        assert used == set(range(1, len(graph.steps))), template


def test_no_question_is_made_twice_or_is_a_known_one_in_another_case_or_punctuation():
    first = [example.question for example in model_labelled(2000, [])]
    assert len(set(first)) == 2000
    known = [f" {question.upper().rstrip('?.')}!" for question in first]
    again = model_labelled(2000, known)
    assert not {example.question for example in again} & set(first)
    sources = collections.Counter(example.source for example in again)
    assert sources["NLVR2"] == pytest.approx(2000 * SHARES["nlvr2"], rel=0.1)
    assert sources.keys() == {"NLVR2", "COMQA", "DROP", "CWQ"}


def test_a_slot_may_hold_several_steps_that_count_back():
    words = {"wild": ["not tame/@1 that are tame ;@2 besides @1"]}
    template = (1, "How many cats are {wild}?", "cats ;{wild.1} ;number of @1")
    _, graph = Templates("FARM", words, [template]).draw(random.Random(0))
    assert graph.steps == ("cats", "#1 that are tame", "#1 besides #2", "number of #3")


@pytest.mark.parametrize("name", CONSTRAINT_FILES)
def test_steps_keep_the_numbers_and_negations_of_their_question(name):
    templates, chance = Templates.read(FOLDER / f"{name}.toml"), random.Random(0)
    negation = re.compile(r"\b(?:not|never|neither|without|except|excluding)\b|n't")
    for _, *template in templates.templates * 10:
        question, graph = templates.fill(*template, chance)
        steps = re.sub(r"#\d+", "", str(graph))
        assert set(re.findall(r"\d+", question)) == set(re.findall(r"\d+", steps)), question
        if negation.search(question):
            assert negation.search(steps) or re.search("besides|zero", steps), question


@pytest.mark.parametrize(
    ("level", "sources"), [("low", {"CONSTRAINTS"}), ("high", {"CONSTRAINTS", "MULTIHOP"})]
)
def test_constraint_examples_are_repeatable_and_new(level, sources):
    examples = constraint_examples(level, 300, [])
    assert examples == constraint_examples(level, 300, [])
    assert {example.source for example in examples} == sources
    known = [example.question for example in examples]
    assert any(map(str.islower, known))
    assert any(question[-1].isalpha() for question in known)
    again = [example.question for example in constraint_examples(level, 300, known)]
    assert len(set(map(words_of, known + again))) == 600
