"""Rows from JSON: objects or strings, one a line, in an array, or in an object that wraps one."""

import json
import re
from collections.abc import Iterator
from typing import Any

from qdmr_jax.errors import InputError
from qdmr_jax.io.columns import ID, QUESTION, Columns, name_key
from qdmr_jax.io.sources import SURROGATE, Lines

# An object or an array opens the line. "{x} is?" and '["Jaws"] is by whom?' do not match.
JSON_START = re.compile(
    r'\s*(?:\{\s*(?:["}]|$)|\[\s*(?:$|\]\s*$|\{\s*(?:"|$)|"(?:[^"\\]|\\.)*+"\s*(?:,|\]?\s*$)))'
)
_WRAPPERS = frozenset(
    ["data", "examples", "items", "predictions", "queries", "questions", "records", "rows"]
)
_SPACE = re.compile(r"[\s\ufeff]*")


class _Number(str):
    """A number's text: it serves as a cell, but not as a whole row."""


# An object is a tuple of pairs, which keeps a repeated key visible. pandas writes NaN for null.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None
)


def json_rows(lines: Lines, columns: Columns) -> Iterator[tuple[int, dict[str, str] | None]]:
    """Each row's line, or its place in an array, and its fields; None for a blank line."""
    for number, value in _values(lines):
        rows = value if isinstance(value, list) else _wrapped(value, columns)
        if rows is None:
            yield number, _fields(f"line {number}", value, columns)
        for place, row in enumerate(rows or (), start=1):
            yield place, _fields(f"row {place}", row, columns)


def _values(lines: Lines) -> Iterator[tuple[int, Any]]:
    """Streams a value a line. From a first value that spans lines, the text is read whole."""
    is_first = True
    for number, text in lines:
        if not text.strip():
            yield number, None
            continue
        try:
            values = list(_decoded(text.rstrip(), number))
        except InputError:
            if not is_first:
                raise
            values = list(_decoded(text + "".join(rest for _, rest in lines), number))
        is_first = False
        yield from values


def _decoded(text: str, first_line: int) -> Iterator[tuple[int, Any]]:
    line, start, end = first_line, 0, 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        line += text.count("\n", start, space.end())
        start = space.end()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (json.JSONDecodeError, RecursionError) as error:
            line = first_line + getattr(error, "lineno", 1) - 1
            cause = getattr(error, "msg", "nested too deeply")
            raise InputError(
                f"line {line}: invalid JSON ({cause}); mend it, or fetch the file again"
            ) from None
        yield line, value


def _wrapped(value: Any, columns: Columns) -> list[Any] | None:
    """The array in {"data": [...]}. An object with an id or a text of its own is a row."""
    if not isinstance(value, tuple):
        return None
    if any(columns.field_of(key) and isinstance(member, str) for key, member in value):
        return None
    arrays = [
        member
        for key, member in value
        if isinstance(member, list)
        and (name_key(key) in _WRAPPERS or (len(value) == 1 and not columns.field_of(key)))
    ]
    return arrays[0] if len(arrays) == 1 else None


def _fields(where: str, row: Any, columns: Columns) -> dict[str, str] | None:
    if row is None:
        return None
    if type(row) is str and not SURROGATE.search(row):
        return columns.bare(where, row)
    if not isinstance(row, tuple):
        raise InputError(f"{where}: not a JSON object or string; write one for each row")
    if not columns.is_loose(columns.used.get(QUESTION, "text")):
        # A row that lacks the others' "question" must not be read from its "text".
        row = tuple(pair for pair in row if not columns.is_loose(pair[0]))
    fields = {}
    for field, position in columns.positions(where, [key for key, _ in row]).items():
        key, value = row[position]
        if field == ID and isinstance(value, tuple) and len(value) == 1:
            value = value[0][1]  # MongoDB exports {"_id": {"$oid": "..."}}.
        if isinstance(value, str | None) and not SURROGATE.search(value or ""):
            fields[field] = str(value or "")
        elif field == ID or field in columns.required:
            raise InputError(f"{where}: {key!r} is not text; make it a valid JSON string")
    return fields
