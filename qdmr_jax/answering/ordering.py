"""Which of several answers is the highest, and whether one exceeds another."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from qdmr_jax.answering import values
from qdmr_jax.answering.items import Values
from qdmr_jax.answering.plan import REFERENCE

_MORE = r"(?:high|larg|bigg|great)(?:er|est)|more|most|max(?:imum)?"
_LESS = r"(?:low|small|few)(?:er|est)|less|least|min(?:imum)?"
_LATER = r"(?:lat|young|new)(?:er|est)|last|after|(?:more|most) recent(?:ly)?"
_EARLIER = r"(?:earli|old|eld|soon)(?:er|est)|first|before|(?:less|least) recent(?:ly)?"
_BIGGER = r"(?:long|tall|wid|deep|heavi|old|eld)(?:er|est)|above|over"
_SMALLER = r"(?:short|narrow|shallow|light|cheap|young)(?:er|est)|below|under"
_ABOUT_TIME = re.compile(r"\b(?:when|dates?|year|born|birth\w*|died?|ages?|old|recently)\b")
_BOUNDS = {"at least": operator.ge, "at most": operator.le}


class Scale(NamedTuple):
    keys: Sequence[Any]
    is_time: bool


def read_scale(texts: Sequence[str], about: str) -> Scale | None:
    """The texts as things that can be ordered. `about` is the wording that asked for them."""
    numbers, dates = values.read_numbers(texts), values.read_dates(texts, about)
    if dates and (not numbers or _ABOUT_TIME.search(about.lower())):
        return Scale(dates, True) if values.can_be_ordered(dates) else None
    return Scale(numbers, False) if numbers else None


def wants_highest(criterion: str, scale: Scale) -> bool | None:
    """Whether words such as "the oldest" or "came first" ask for the scale's high end."""
    are_years = not scale.is_time and all(k % 1 == 0 and 1000 <= k < 2200 for k in scale.keys)
    if scale.is_time or are_years:
        if len(scale.keys) == 2 and re.search(r"\bsecond$", criterion):
            return True
        if (is_later := _direction(criterion, _LATER, _EARLIER)) is not None:
            return None if re.search(r"\b(?:second|third)\b", criterion) else is_later
    # "most famous" and "second highest" are not about the size of the value.
    if re.search(r"\b(?:second|third|more|most|less|least) \w", criterion):
        return None
    if scale.is_time:
        return _direction(criterion, _MORE, _LESS)
    return _direction(criterion, f"{_MORE}|{_BIGGER}", f"{_LESS}|{_SMALLER}")


def question_wants_highest(question: str, scale: Scale) -> bool | None:
    """What the question's own words say, where steps are apt to get it backwards.

    "Who is older" is the highest of two ages but the lowest of two dates, and a parser
    cannot know which of them it will be given.
    """
    asked = re.split(r"[,:]| - ", question)[0] if re.match("Wh", question) else question
    if scale.is_time:
        return _direction(asked, _LATER.replace("|after", ""), _EARLIER.replace("|before", ""))
    return _direction(asked, "older|oldest|elder", "younger|youngest")


def _direction(text: str, high: str, low: str) -> bool | None:
    is_high, is_low = (bool(re.search(rf"\b(?:{words})\b", text)) for words in (high, low))
    return is_high if is_high != is_low else None


def winners(scale: Scale, highest: bool) -> list[int]:
    best = max(scale.keys) if highest else min(scale.keys)
    return [at for at, key in enumerate(scale.keys) if key == best]


def meets(text: str, condition: str, answers: Values, about: str) -> bool | None:
    """Whether an answer meets a condition such as "is at least two" or "is the same as #3"."""
    parts = re.fullmatch(
        r"(?:(?:is|are|was|were) )?(?P<negation>not )?(?:"
        r"(?P<bound>at least|at most) "
        r"|(?P<order>\w+(?: \w+)? than|before|after|over|under|above|below) "
        r"|(?P<same>(?:the )?same as|equal to|equals?) |(?P<other>different from) )?(?P<value>.+)",
        condition.replace("different than", "different from"),
    )
    if not parts:
        return None
    other: str | None = parts["value"]
    if reference := REFERENCE.fullmatch(parts["value"]):
        other = answers[int(reference[1])].only
    elif REFERENCE.search(parts["value"]):
        return None
    if other is None:
        return None
    if parts["bound"] or parts["order"]:
        verdict = _exceeds(text, other, parts["bound"] or parts["order"], about)
    else:
        verdict = values.are_same(text, other)
        # "if #1 is red" does not ask whether #1 is the word "red", unless it is.
        is_literal = parts["same"] or parts["other"] or values.read_numbers([text, other])
        if not verdict and not is_literal and values.read_truth(other) is None:
            return None
    return None if verdict is None else verdict != (bool(parts["negation"]) != bool(parts["other"]))


def _exceeds(left: str, right: str, words: str, about: str) -> bool | None:
    if not (scale := read_scale([left, right], about)):
        return None
    compare: Callable[[Any, Any], bool] | None = _BOUNDS.get(words)
    if not compare:
        if (highest := wants_highest(words.removesuffix(" than"), scale)) is None:
            return None
        compare = operator.gt if highest else operator.lt
    return compare(*scale.keys)
