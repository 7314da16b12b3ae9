"""A labelled question."""

from typing import NamedTuple


class CwqExample(NamedTuple):
    """A question and what each stage should write. DR and SR are "" if the row cannot tell."""

    question_id: str
    question: str
    dr: str
    sr: str
    lf: str
