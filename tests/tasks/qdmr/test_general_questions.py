import re

import pytest

from qdmr_jax.tasks.qdmr.general_questions import general_questions
from qdmr_jax.tasks.qdmr.model_labelled import words_of


@pytest.mark.parametrize("level", ["low", "high"])
def test_the_questions_are_whole_and_differ(level):
    questions = general_questions(level, 2000)
    assert len(set(map(words_of, questions))) == 2000
    assert [question for question in questions if re.search(r"[\[\]{}|]", question)] == []


def test_a_users_question_is_never_among_them():
    first = general_questions("low", 20)
    assert first == general_questions("low", 30)[:20]
    assert first[3] not in general_questions("low", 20, [first[3].upper()])
