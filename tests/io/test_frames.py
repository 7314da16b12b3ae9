from pathlib import Path

import numpy as np
import pyarrow
import pytest

from qdmr_jax.errors import InputError
from qdmr_jax.io.frames import questions_in

QUESTIONS = ["Who won?", "Who lost?"]
COLUMNS = {"id": [1, 2], "Question": QUESTIONS}


class Frame:
    """As a pandas frame, it iterates over its columns' names."""

    columns = tuple(COLUMNS)

    def __iter__(self):
        return iter(COLUMNS)

    def __getitem__(self, name):
        return np.array(COLUMNS[name])


@pytest.mark.parametrize(
    "source",
    [
        QUESTIONS,
        iter(QUESTIONS),
        dict.fromkeys(QUESTIONS),
        COLUMNS,
        Frame(),
        pyarrow.table(COLUMNS),
        pyarrow.array(QUESTIONS),
    ],
    ids=lambda source: type(source).__name__,
)
def test_a_table_gives_its_questions_and_never_its_names(source):
    assert questions_in(source) == QUESTIONS


@pytest.mark.parametrize(
    "source", [pyarrow.table({"ask": QUESTIONS}), {"q1": "Who won?"}, {"question": "Who won?"}]
)
def test_a_table_without_a_column_of_questions_is_refused(source):
    with pytest.raises(InputError, match="; pass "):
        questions_in(source)


@pytest.mark.parametrize("source", ["Who won?", b"Who won?", Path("questions.txt")])
def test_one_text_is_not_a_batch(source):
    with pytest.raises(TypeError, match="list of questions"):
        questions_in(source)
