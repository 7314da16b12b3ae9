"""The parts of a step's operator, as values."""

import re
from typing import Any

from qdmr_jax.tasks.qdmr.graph import REFERENCE
from qdmr_jax.tasks.qdmr.logical_form import read_step

_PARTS = {
    "select": ("subject",),
    "filter": ("subject", "condition"),
    "project": ("subject", "relation"),
    "aggregate": ("function", "subject"),
    "group": ("function", "value", "key"),
    "superlative": ("function", "subject", "attribute"),
    "comparative": ("subject", "attribute", "condition"),
    "union": ("operands",),
    "intersection": ("relation", "operands", "condition"),
    "discard": ("subject", "exclude"),
    "sort": ("subject", "key", "descending"),
    "boolean": ("function", "operands", "expected", "condition"),
    "arithmetic": ("function", "operands", "unit"),
    "comparison": ("function", "operands", "condition"),
}
_RENAMED = {"sub": "subject", "arg": "subject", "projection": "relation", "order": "key"}
_OPERANDS = ("sub", "arg", "left", "right", "intersection")

_HIGH = "high|large|big|most|great|late|new|long"
_LOW = "low|small|least|few|earl|short"
_DESCENDING = rf"descending|decreasing|reverse|(?:{_HIGH})\w* to (?:{_LOW})\w*|z to a"
_ASCENDING = rf"ascending|increasing|(?:{_LOW})\w* to (?:{_HIGH})\w*|a to z"
_ORDER = rf"\b(?:in |from )?(?:{_DESCENDING}|{_ASCENDING})\b|\b(?:in )?(?:the )?order\b(?: of)?"
_LEADING_UNIT = re.compile(r"in ([a-z ]+?) (?:of|between) (.+)", re.IGNORECASE)


def arguments_of(step: str) -> dict[str, Any]:
    """Every part that the step's operator has. An int is a step's number, and None is absent."""
    step = " ".join(step.split())
    operator, function, named = read_step(step)
    found: dict[str, Any] = {_RENAMED.get(name, name): text for name, text in named}
    found["function"] = function
    operands = [text.strip() for name, text in named if name in _OPERANDS]
    if operator == "arithmetic" and operands and (unit := _LEADING_UNIT.fullmatch(operands[0])):
        found["unit"], operands[0] = unit.groups()
    elif operator == "sort":
        found["descending"] = bool(re.search(_DESCENDING, found["key"], re.IGNORECASE))
        found["key"] = re.sub(_ORDER, "", found["key"], flags=re.IGNORECASE)
    elif operator == "boolean" and function:
        found["function"], expected = function.removeprefix("logical_").split(",")
        found["expected"] = expected == "true"
    elif operator == "boolean":
        found["condition"] = re.sub(r"(?i)^if ", "", step)
        operands = list(dict.fromkeys(match[0] for match in REFERENCE.finditer(step)))
    elif operator == "project":
        found["relation"] = found["relation"].replace("#REF", found["subject"])
    found["operands"] = tuple(map(_value, operands))
    return {name: _value(found.get(name)) for name in _PARTS[operator]}


def _value(part: Any) -> Any:
    if not isinstance(part, str):
        return part
    reference = re.fullmatch(r"(?:the )?#([0-9]{1,9})", part.strip())
    return int(reference[1]) if reference else part.strip() or None
