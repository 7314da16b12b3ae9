"""The terms that give a step its property, and the words that LF-EM ignores."""

import functools
import re

Table = dict[str, list[str]]


def _table(**terms: str) -> Table:
    return {name: listed.split("|") for name, listed in terms.items()}


def _numbered(name: str, openings: str, link: str) -> Table:
    return {
        f"{name}_{digit}": [
            f"{opening} {link} {number}" for opening in openings.split("|") for number in spellings
        ]
        for digit, spellings in enumerate([("0", "zero"), ("1", "one"), ("2", "two")])
    }


_EXTREMES = _table(
    max="at least|bigger|biggest|higher|highest|larger|largest|last|longer|longest|max|maximum"
    "|more|most|no less",
    min="at most|earlier|fewer|fewest|first|least|less|lower|lowest|min|minimum|no more|shorter"
    "|shortest|smaller|smallest",
)
_AGGREGATE_TIERS = (
    _EXTREMES,
    _table(avg="average|avg|mean"),
    _table(count="count|number of|total number of", sum="sum|total"),
)
_SUPERLATIVES = _table(
    max="biggest|highest|largest|longest|most", min="earliest|fewest|least|lowest|shortest|smallest"
)
_CALCULATIONS = _table(
    sum="sum|total",
    difference="decline|difference",
    multiplication="multiplication|multiply",
    division="divide|division",
)
_EQUALS = _table(equals="equal|equals|same|same as")
_INEQUALITIES = _table(
    more="at least|bigger than|higher than|larger than|longer than|more|no less",
    less="at most|fewer than|less|lower than|no more|shorter than|smaller than",
)
_COUNTS = (
    _numbered("equals", "equal|equals|is|same|same as", "to")
    | _numbered("more_than", "at least|bigger|higher|larger|longer|more|no less", "than")
    | _numbered("less_than", "at most|fewer|less|lower|no more|shorter|smaller", "than")
)

# Each operator's tables, tried in turn.
_TIERS = {
    "aggregate": _AGGREGATE_TIERS,
    "group": _AGGREGATE_TIERS,
    "comparison": (*_AGGREGATE_TIERS, _table(true="true", false="false")),
    "superlative": (_SUPERLATIVES,),
    "arithmetic": (_CALCULATIONS,),
    "comparative": (_EQUALS | _INEQUALITIES | _COUNTS,),
    "boolean": (_EQUALS | _COUNTS,),
}
_INDICATORS = {
    "logical_and": "both and",
    "logical_or": "either or",
    "if_exist": "any there",
    "true": "true",
    "false": "false",
    "project": "#ref",
    "boolean": "#ref",
    "group": "for each",
    "discard": "besides discard in not",
    "intersection": "and are at between both by for in of",
    "sort": "by order ordered sort sorted",
}
_STOP_WORDS = (
    ", a and any are as be besides both did distinct from has have how if in is not of on or than "
    "that the there those to was were what when where which who with"
)


@functools.cache
def _phrase_pattern(phrase: str) -> re.Pattern[str]:
    not_after = "[A-Za-z0-9]" if phrase[-1].isdigit() else "[A-Za-z]"
    return re.compile(f"(?<![A-Za-z]){re.escape(phrase)}(?!{not_after})")


def has(step: str, *phrases: str) -> bool:
    """Whether one of the phrases occurs with no letter next to it."""
    return any(phrase in step and _phrase_pattern(phrase).search(step) for phrase in phrases)


@functools.cache
def terms(operator: str) -> dict[str, str]:
    """The operator's terms with their properties, in the order in which they are tried."""
    ordered: dict[str, str] = {}
    for table in _TIERS.get(operator, ()):
        pairs = [(term, name) for name, listed in table.items() for term in listed]
        ordered.update(sorted(pairs, key=lambda pair: -len(pair[0])))
    return ordered


def find_property(operator: str, step: str) -> tuple[str, ...]:
    """The step's one property, or none."""
    step = step.lower()
    found = (name for term, name in terms(operator).items() if term in step and has(step, term))
    return next(((name,) for name in found), ())


@functools.cache
def ignored_words(operator: str, properties: tuple[str, ...]) -> frozenset[str]:
    """Stop words, and the words that signal this operator and these properties."""
    phrases = [term for term, name in terms(operator).items() if name in properties]
    phrases += [_INDICATORS.get(name, "") for name in (operator, *properties)]
    return frozenset(" ".join([_STOP_WORDS, *phrases]).split())
