"""Finds the words of a question that no step carries, in any form."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from qdmr_jax.tasks.qdmr import word_classes as classes
from qdmr_jax.tasks.qdmr.graph import REFERENCE

_TOKEN = re.compile(
    r"[^\W\d_]*n ?['\u2019]t\b"
    r"|\d+(?:,\d{3}(?!\d))*(?:\.\d+)?(?:st\b|nd\b|rd\b|th\b|s\b)?"
    r"|(?:[^\W\d_][\u0300-\u036f]*)+",
    re.IGNORECASE,
)
_CONTRACTED_NOT = re.compile(
    r".*n ?['\u2019]t|cannot|(?:do|does|did|is|are|was|were|has|have|had|could|would)nt"
)
_SPLIT_NUMBER = re.compile(r"(?<=\d) ?([,.]) ?(?=\d)")
_INFLECTION = re.compile(r"(?<=...)(?:ing|ed)$|(?<=..[^su])s$")
_DERIVATION = re.compile(r"(?<=....)(?:ion|ment|ly|er|or|al|ic|ous)$")
_ENDING = re.compile(r"(?<=...)(?:ie|[eiy])$")
_DOUBLED = re.compile(r"(?<=..)([a-z])\1$")
_COMPARATIVES = ("more", "less", "fewer")  # "no more than" is "at most"
_ASKS_DIFFERENCE = frozenset((*_COMPARATIVES, "difference", "between", "after", "before"))
_BOOLEAN_OPENERS = classes.AUXILIARIES | {"if", "whether"}


class Word(NamedTuple):
    text: str  # as typed
    form: str  # lower case, without accents; any contracted negation is "not"
    start: int


def split_words(text: str) -> list[Word]:
    return [Word(found[0], _form(found[0]), found.start()) for found in _TOKEN.finditer(text)]


@functools.lru_cache(maxsize=4096)
def _form(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold())
    form = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return "not" if _CONTRACTED_NOT.fullmatch(form) else form or text


@functools.lru_cache(maxsize=4096)
def stem(form: str) -> str:
    """One string for a word's regular forms, and for a number in words or in digits."""
    if form[0].isdigit():
        return form.replace(",", "").rstrip("stndrh")
    if form in classes.NUMBERS:
        return classes.NUMBERS[form]
    for suffix in (_INFLECTION, _INFLECTION, _DERIVATION, _ENDING):
        form = suffix.sub("", form)
    return _DOUBLED.sub(r"\1", form)


@functools.cache
def _carrier_stems(form: str) -> frozenset[str]:
    return frozenset(map(stem, classes.CARRIERS[form]))


def is_negation(forms: Sequence[str], place: int) -> bool:
    pair = tuple(forms[place : place + 2])
    if forms[place] == "no" and pair[-1][0].isdigit():  # "No. 5"
        return False
    return forms[place] in classes.NEGATIONS or pair in classes.NEGATING_PAIRS


def is_period(forms: Sequence[str], place: int) -> bool:
    """Whether the word is either half of a phrase such as "last year"."""
    return any(
        forms[first] in classes.PERIOD_POINTERS and forms[first + 1] in classes.PERIODS
        for first in (place - 1, place)
        if 0 <= first < len(forms) - 1
    )


def asks_yes_or_no(forms: Sequence[str]) -> bool:
    """False for a choice ("Did A or B win?") and for a request ("Can you list ...")."""
    return (
        len(forms) > 1
        and forms[0] in classes.AUXILIARIES
        and forms[1] not in ("you", "i")
        and "or" not in forms
    )


def lacking_places(
    forms: Sequence[str], steps: Sequence[str], lemmas: Mapping[str, str]
) -> list[int]:
    """The places of the question's words that the steps lack, whether they matter or not."""
    written = [_step_forms(step) for step in steps]
    flat = [form for step in written for form in step]
    stems = {stem(form) for form in flat} | {stem(lemmas[form]) for form in flat if form in lemmas}
    added = stems.difference(map(stem, forms))
    joined = set(map(str.__add__, flat, flat[1:]))  # "non stop" carries "nonstop"

    def is_carried(place: int, form: str) -> bool:
        if stem(form) in stems or stem(lemmas.get(form, form)) in stems or form in joined:
            return True
        pairs = [forms[first : first + 2] for first in (place - 1, place) if first >= 0]
        if any(stem("".join(pair)) in stems for pair in pairs if pair[0].isalpha()):
            return True
        if is_period(forms, place):
            return False
        if form in classes.BOUND_CARRIERS and place and forms[place - 1] == "at":
            return not classes.BOUND_CARRIERS[form].isdisjoint(flat)
        if form in _COMPARATIVES and place and forms[place - 1] in ("no", "not"):
            return ("most" if form == "more" else "least") in flat
        if form in ("first", "last") and forms[place + 1 : place + 2] in (["name"], ["names"]):
            return False
        # A word that the question has too is there for its own sake, though these may lean on it.
        free = stems if form in ("top", "total", "many", "number", "each", "all") else added
        return form in classes.CARRIERS and not free.isdisjoint(_carrier_stems(form))

    negations = [place for place in range(len(forms)) if is_negation(forms, place)]
    lacking = {
        place
        for place, form in enumerate(forms)
        if place not in negations and not is_carried(place, form)
    }
    lacking.update(_lacking_negations(forms, negations, flat))
    lacking.update(_lacking_repeats(forms, flat))
    for place in _orders(forms):
        if "ascending" in flat or "descending" in flat:  # the first word checks which
            lacking.discard(place + 2)
        elif not any(forms[place] in step and forms[place + 2] in step for step in written):
            lacking.update((place, place + 2))  # a step for each end gives no order
    if asks_yes_or_no(forms):  # only a last step that gives yes or no carries "Is" or "Did"
        lacking.discard(0)
        if not (written and written[-1] and written[-1][0] in _BOOLEAN_OPENERS):
            lacking.add(0)
    return sorted(lacking)


@functools.lru_cache(maxsize=4096)  # a search's candidates share most of their steps
def _step_forms(step: str) -> tuple[str, ...]:
    text = REFERENCE.sub(" ", step).strip().removeprefix("return ")
    forms = [_form(word) for word in _TOKEN.findall(text)]
    if _SPLIT_NUMBER.search(text):  # "2 , 500" is one number or two
        closed = _TOKEN.findall(_SPLIT_NUMBER.sub(r"\1", text))
        forms += [form for form in map(_form, closed) if form not in forms]
    return tuple(forms)


def _lacking_negations(forms: Sequence[str], places: list[int], written: list[str]) -> list[int]:
    """Each negation needs a carrier of its own, though "neither ... nor" may share one."""
    places = [place for place in places if forms[place] != "nor" or place == places[0]]
    if "most" in written or "least" in written:
        places = [
            place for place in places if set(_COMPARATIVES).isdisjoint(forms[place + 1 : place + 2])
        ]
    if not places:
        return []
    carriers = [
        place
        for place, form in enumerate(written)
        if is_negation(written, place)
        or (form in classes.NEGATION_CARRIERS and form not in forms)
        or (
            form == "difference" and _ASKS_DIFFERENCE.isdisjoint(forms)
        )  # "percent not X" is 100 less X's
    ]
    # Those whose next word still follows a carrier are the ones that were kept.
    negated = {form for place in carriers for form in written[place + 1 : place + 2]}
    places.sort(key=lambda place: negated.isdisjoint(forms[place + 1 : place + 2]))
    return places[len(carriers) :]


def _orders(forms: Sequence[str]) -> list[int]:
    """Where each phrase like "highest to lowest" starts."""
    return [
        place
        for place in range(len(forms) - 2)
        if forms[place + 1] == "to" and {forms[place], forms[place + 2]} <= classes.EXTREMES
    ]


def _lacking_repeats(forms: Sequence[str], written: list[str]) -> list[int]:
    """In "2 beds and 2 baths" each figure needs its own carrier. A year may be said once."""
    return [
        place
        for place, form in enumerate(forms)
        if form.isdigit()
        and len(form) != 4
        and form in forms[:place]
        and list(map(stem, written)).count(form) <= forms[:place].count(form)
    ]
