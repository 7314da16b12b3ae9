"""A graph's steps as operators with named arguments, as in the paper's Table 3.

This is the form that users read. LF-EM compares a lossier one, in `metrics`.
"""

import re
from collections.abc import Callable, Mapping

from qdmr_jax.tasks.qdmr import operators
from qdmr_jax.tasks.qdmr.graph import REFERENCE, Graph

# The property in square brackets, or "", and the named arguments.
_Call = tuple[str, list[tuple[str, str]]]


def logical_form(graph: Graph) -> tuple[str, ...]:
    """One string a step, such as "project(projection=year of #REF; sub=#1)"."""
    return tuple(_step_form(" ".join(step.split())) for step in graph.steps)


def read_step(step: str) -> tuple[str, str, list[tuple[str, str]]]:
    """A step's operator, its property or "", and its named arguments."""
    operator = operators.operator_of(step)
    return operator, *_READERS[operator](step)


def _step_form(step: str) -> str:
    operator, prop, arguments = read_step(step)
    listed = "; ".join(f"{name}={value.strip()}" for name, value in arguments if value.strip())
    return f"{operator}[{prop}]({listed})" if prop else f"{operator}({listed})"


def _references(text: str) -> list[str]:
    return [match[0] for match in REFERENCE.finditer(text)]


def _each_reference(name: str, text: str) -> list[tuple[str, str]]:
    return [(name, reference) for reference in _references(text)]


def _with_slot(text: str) -> str:
    """The text with its first reference, wherever it recurs, written as #REF."""
    first = _references(text)[0]
    return REFERENCE.sub(lambda match: "#REF" if match[0] == first else match[0], text)


def _split(text: str, marker: str) -> tuple[str, str]:
    left, *right = re.split(marker, text, maxsplit=1, flags=re.IGNORECASE)
    return left.strip(), "".join(right).strip()


def _leading_property(text: str, table: Mapping[str, str]) -> tuple[str, str]:
    """The property that the text opens with, or "", and the text that follows it."""
    for name, words in table.items():
        opening = rf"(?:the )?(?:{words})\b(?: of\b)*(?: the(?= #))?"
        if match := re.match(opening, text, re.IGNORECASE):
            return name, text[match.end() :].strip()
    return "", text


def _select(step: str) -> _Call:
    return "", [("sub", step)]


def _filter(step: str) -> _Call:
    return "", [("sub", _references(step)[0]), ("condition", _split(step, r"#[0-9]+")[1])]


def _project(step: str) -> _Call:
    return "", [("projection", _with_slot(step)), ("sub", _references(step)[0])]


def _aggregate(step: str) -> _Call:
    return _leading_property(step, operators.AGGREGATES)[0], _each_reference("arg", step)


def _group(step: str) -> _Call:
    left, key = _split(step, operators.GROUP_MARKER + r"(?: of\b)?")
    function, value = _leading_property(left, operators.AGGREGATES)
    if not value.startswith("#") and function != "count":
        # In "first name of #2 for each #1", "first" is no function.
        function, value = "", left
    return function, [("value", value), ("key", key)]


def _where_parts(step: str) -> list[tuple[str, str]]:
    match = re.match(operators.WHERE_STEP, step, re.IGNORECASE)
    return list(match.groupdict().items()) if match else [("condition", step)]


def _superlative(step: str) -> _Call:
    return _leading_property(step.split()[-1], operators.EXTREMES)[0], _where_parts(step)[:2]


def _comparative(step: str) -> _Call:
    return "", _where_parts(step)


def _union(step: str) -> _Call:
    return "", _each_reference("sub", step)


def _intersection(step: str) -> _Call:
    left, right = _split(step, r"(?:\b(?:of|in) )?\bboth (?:of )?(?=#)")
    rest = REFERENCE.split(right)[-1]
    return "", [("projection", left), *_each_reference("intersection", right), ("condition", rest)]


def _discard(step: str) -> _Call:
    sub, exclude = _split(step, operators.DISCARD_MARKER)
    return "", [("sub", sub), ("exclude", exclude)]


def _sort(step: str) -> _Call:
    sub, order = _split(step, operators.SORT_MARKER)
    return "", [("sub", sub), ("order", order)]


def _boolean(step: str) -> _Call:
    logic = r"\w+ (?:both |either )?#[0-9]+ (and|or) #[0-9]+ (?:is |are )?(true|false)"
    if match := re.fullmatch(logic, step, re.IGNORECASE):
        return f"logical_{match[1]},{match[2]}".lower(), _each_reference("sub", step)
    question = _split(step, r"^if ")[1] or step
    return "", [("sub", _references(step)[0]), ("condition", _with_slot(question))]


def _arithmetic(step: str) -> _Call:
    function, rest = _leading_property(step, operators.CALCULATIONS)
    rest = _split(rest, r"^between ")[1] or rest
    # "difference of #3 and #4 in days" names a unit, which is no part of the last operand.
    unit = re.search(r"(?<=[0-9]) in ([A-Za-z]+)$", rest)
    units = [("unit", unit[1])] if unit else []
    # A comma between digits belongs to a number.
    separator = r"\b(?:and|by)\b|,(?![0-9])"
    pieces = re.split(separator, rest[: unit.start()] if unit else rest, flags=re.IGNORECASE)
    operands = [piece for piece in pieces if piece.strip()]
    if function in ("difference", "division") and len(operands) == 2:
        return function, [("left", operands[0]), ("right", operands[1]), *units]
    return function, [*(("arg", operand) for operand in operands), *units]


def _comparison(step: str) -> _Call:
    question = step[: step.index(_references(step)[0])]
    criterion = re.sub(r"^which (?:(?:is|are|was|were) )?| of $", "", question, flags=re.IGNORECASE)
    table = {**operators.EXTREMES, "true": "true", "false": "false"}
    prop, rest = _leading_property(criterion, table)
    if not prop or rest:
        return "", [("condition", _split(step, "^which ")[1]), *_each_reference("arg", step)]
    return prop, _each_reference("arg", step)


_READERS: Mapping[str, Callable[[str], _Call]] = {
    "select": _select,
    "filter": _filter,
    "project": _project,
    "aggregate": _aggregate,
    "group": _group,
    "superlative": _superlative,
    "comparative": _comparative,
    "union": _union,
    "intersection": _intersection,
    "discard": _discard,
    "sort": _sort,
    "boolean": _boolean,
    "arithmetic": _arithmetic,
    "comparison": _comparison,
}
