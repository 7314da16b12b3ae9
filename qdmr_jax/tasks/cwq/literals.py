"""Spells a question's dates and negative numbers as queries do, so that they can be copied."""

import re

from qdmr_jax.tasks.cwq.representations import words

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_DATES = [
    re.compile(rf"\b{form}\b", re.IGNORECASE | re.ASCII)
    for form in (
        rf"{_MONTH} ?{_DAY}(?:,? |,)(?:of )?{_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"(?P<month>0?\d|1[0-2])[-/]{_DAY}[-/]{_YEAR}",  # the month comes first, as in the US
        rf"{_DAY}[-/](?P<month>0?\d|1[0-2])[-/]{_YEAR}",
        rf"{_MONTH},? (?:of )?{_YEAR}",
    )
]
_NEGATIVE = re.compile(r"(?<!\S)(-\d+\.\d+)\b")


def _iso(date: re.Match[str]) -> str:
    month, day = date["month"].lower(), date.groupdict().get("day")
    number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
    return f"{date['year']}-{number:02}" + (f"-{int(day):02}" if day else "")


def literal_words(question: str) -> list[str]:
    """Like `words`, but "May 8, 1945" is the one word 1945-05-08, and -0.61 keeps its sign."""
    for form in _DATES:
        question = form.sub(_iso, question)
    parts = enumerate(_NEGATIVE.split(question))
    return [word for at, part in parts for word in ([part] if at % 2 else words(part))]
