import collections
import random
import re

import pytest

from qdmr_jax.tasks.qdmr.model_labelled import FOLDER, SHARES, Templates, model_labelled


def test_slots_agree_between_the_question_and_its_steps():
    words = {"pet": ["{size} dog/{size} dogs", "wolf/wolves"], "size": ["big", "small"]}
    template = (1, "{pet.1^} [or|and] [|a] {pet2}?", "{pet} ;{pet2.1} ;#1 , #2")
    templates, chance = Templates("FARM", words, [template]), random.Random(0)
    drawn = {(question, graph.steps) for question, graph in map(templates.draw, [chance] * 300)}
    assert len(drawn) == 16
    assert ("Big dogs or a wolf?", ("big dog", "wolves", "#1 , #2")) in drawn
    assert ("Wolves and small dog?", ("wolf", "small dogs", "#1 , #2")) in drawn


@pytest.mark.parametrize("name", SHARES)
def test_every_template_gives_a_connected_graph_with_no_syntax_left(name):
    templates, chance = Templates.read(FOLDER / f"{name}.toml"), random.Random(0)
    for _, *template in templates.templates * 20:
        question, graph = templates.fill(*template, chance)
        assert not re.search(r"[{}\[\]|]", f"{question} {graph}")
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
