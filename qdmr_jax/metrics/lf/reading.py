"""Reads one step as an operator with properties, edges and a bag of words."""

import functools
import re
from typing import NamedTuple

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.lf import vocabulary
from qdmr_jax.metrics.lf.vocabulary import has

_Arguments = list[tuple[str, str]]

_COMPARATIVE_VERBS = (
    *("are", "is", "was", "has", "have", "contain", "contains", "include", "includes"),
    *(f"{verb}{s} with" for verb in ("begin", "end", "start") for s in ("", "s")),
)
# Where a step has several markers, the first that is listed splits it.
_DISCARD_MARKERS = ("discard", "besides", "not", "not in")
_SORT_MARKERS = ("ordered by", "order by", "sorted by", "sort by")
_INTERSECTION_MARKERS = (
    *(f"{word} both" for word in ("of", "in", "at", "by", "between", "for", "are")),
    *("both of", "both"),
)
_PRIORITY = ("boolean", "superlative", "group", "comparative", "intersection", "arithmetic")


class NoLogicalFormError(Exception):
    """The reference fails on this text."""


class Step(NamedTuple):
    """An edge is a target's number and a name such as "filter-sub"."""

    operator: str
    properties: tuple[str, ...]
    edges: tuple[tuple[int, str], ...]
    words: frozenset[str]


@functools.lru_cache(maxsize=1 << 12)
def read_step(raw_step: str) -> Step:
    """Raises NoLogicalFormError where the reference fails."""
    step = " ".join(steps.MARKED_REFERENCE.sub(r"#\1", raw_step).replace(",", " , ").split())
    references = _references(step)
    operator = _operator(step, len(references))
    if operator == "boolean":
        properties = _boolean_properties(step, references)
    else:
        properties = vocabulary.find_property(operator, step)
    ignored = vocabulary.ignored_words(operator, properties)
    edges, words = [], []
    for name, text in _arguments(operator, properties, step, references):
        edges += [(int(n), f"{operator}-{name}") for n in re.findall(r"#([0-9]+)", text)]
        kept = (
            word for word in re.sub(r"#[0-9]+", "", text).lower().split() if word not in ignored
        )
        words += re.findall(r"\w+", " ".join(kept))
    return Step(operator, properties, tuple(edges), frozenset(words))


def _references(text: str) -> list[str]:
    numbers = steps.plain_references(text)
    if numbers is None:
        raise NoLogicalFormError
    return [f"#{number}" for number in numbers]


@functools.cache
def _phrases(operator: str, *frames: str) -> list[str]:
    return [frame.format(term) for term in vocabulary.terms(operator) for frame in frames]


def _operator(step: str, count: int) -> str:
    is_led, has_where = step.startswith("#"), has(step, "where")
    tests = {
        "select": count == 0,
        "filter": 1 <= count <= 3 and is_led,
        "project": count == 1 and re.search(r" #[0-9 ]", step),
        "aggregate": count == 1 and has(step, *_phrases("aggregate", "{} #", "{} of #")),
        "group": count >= 1 and has(step, "for each"),
        "superlative": (count == 2 and is_led and has_where)
        and has(step, *_phrases("superlative", "is {}", "is the {}", "are {}", "are the {}")),
        "comparative": (count in (2, 3) and step.startswith(("#", "the #")) and has_where)
        and has(step, *_COMPARATIVE_VERBS, *vocabulary.terms("comparative")),
        "union": count >= 2
        and re.fullmatch(r"[#0-9, ]*", step.replace("and", "").replace("or", "")),
        "intersection": count >= 2 and has(step, "both") and has(step, "and"),
        "discard": (count in (1, 2) and has(step, *_DISCARD_MARKERS))
        and re.search(r"^#[0-9]+ |#[0-9]+$", step),
        "sort": has(step, *_SORT_MARKERS),
        "boolean": step.lower().startswith(("if ", "is ", "are ", "did ")),
        "arithmetic": (count >= 2 or (count == 1 and has(step, "and")))
        and step.startswith(tuple(_phrases("arithmetic", "{}", "the {}"))),
        "comparison": count >= 2 and step.lower().startswith("which"),
    }
    found = [operator for operator, passed in tests.items() if passed]
    if len(found) > 1:
        found = [operator for operator in found if operator not in ("project", "filter")]
        found = [operator for operator in _PRIORITY if operator in found][:1] or found
    if len(found) != 1:
        raise NoLogicalFormError
    return found[0]


def _boolean_properties(step: str, references: list[str]) -> tuple[str, ...]:
    if len(references) == 2:
        truth = "false" if has(step, "false") else "true"
        if has(step, "both") and has(step, "and"):
            return "logical_and", truth
        if has(step, "either") and has(step, "or"):
            return "logical_or", truth
        if re.search("any|is there|there is|there are", step.split(references[0])[0].lower()):
            return ("if_exist",)
    return vocabulary.find_property("boolean", step)


def _split(step: str, markers: tuple[str, ...]) -> list[str]:
    sides = step.split(next(marker for marker in markers if has(step, marker)))
    if len(sides) != 2:
        raise NoLogicalFormError
    return sides


def _first_reference_or_last_word(text: str) -> str:
    if not text.strip():
        raise NoLogicalFormError
    return [*_references(text), text.split()[-1]][0]


def _arguments(
    operator: str, properties: tuple[str, ...], step: str, references: list[str]
) -> _Arguments:
    match operator:
        case "select":
            return [("sub", step)]
        case "filter":
            return [("sub", references[0]), ("condition", steps.after(step, references[0]))]
        case "project":
            return [("sub", references[0]), ("projection", step.replace(references[0], "#REF"))]
        case "group":
            value, key = map(_first_reference_or_last_word, _split(step, ("for each",)))
            return [("value", value), ("key", key)]
        case "superlative":
            return [("sub", references[0]), ("attribute", references[1])]
        case "comparative":
            condition = steps.after(step, references[1])
            return [("sub", references[0]), ("attribute", references[1]), ("condition", condition)]
        case "union":
            return [("sub", reference) for reference in references]
        case "intersection":
            left, right = _split(step, _INTERSECTION_MARKERS)
            return [("projection", left), *(("intersection", r) for r in _references(right))]
        case "discard":
            return list(zip(("sub", "exclude"), _split(step, _DISCARD_MARKERS), strict=True))
        case "sort":
            return list(zip(("sub", "order"), _split(step, _SORT_MARKERS), strict=True))
        case "boolean":
            return _boolean_arguments(properties, step, references)
        case "arithmetic" if len(pieces := re.split("and|,", step)) == 2:
            if not properties or not pieces[0].strip():
                raise NoLogicalFormError
            if properties[0] not in ("sum", "multiplication"):
                sides = {"left": pieces[0].split()[-1], "right": pieces[1]}
                return [(name, " ".join(_references(s)) or s) for name, s in sides.items()]
        case "comparison" if not properties:
            raise NoLogicalFormError
    return [("arg", reference) for reference in references]


def _boolean_arguments(properties: tuple[str, ...], step: str, references: list[str]) -> _Arguments:
    if "logical_and" in properties:
        return [("sub", reference) for reference in references]
    if "if_exist" in properties or step.split()[1].startswith("#"):
        if not references:
            raise NoLogicalFormError
        return [("sub", references[0]), ("condition", steps.after(step, references[0]))]
    if len(references) == 1:
        return [("sub", references[0]), ("condition", step.replace(references[0], "#REF"))]
    return [("condition", step)]
