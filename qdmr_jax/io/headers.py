"""Tells a table's header from a title above it, and from a question that mentions columns."""

import contextlib
import csv
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from qdmr_jax.io import cells
from qdmr_jax.io.columns import Columns, name_key

HEADER_LINES = 100  # How far down a table its header may stand.

_SEPARATORS = (",", "\t", ";")
_ROWS_CHECKED = 6
_LONGEST_REPEATED_HEADER = 5000


@dataclasses.dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    fits_rows: bool = False  # whether the rows below it have as many cells
    has_first_row: bool = False  # whether the very next one has, and is not a header itself

    @property
    def filled(self) -> int:
        return sum(bool(name.strip()) for name in self.names)

    @property
    def is_padded(self) -> bool:
        return any(name.startswith(" ") for name in self.names[1:])


def reads_as_sentence(header: Header, columns: Columns) -> bool:
    """True of "Question, who won?" and of "List the title, question, id, and date of each poll"."""
    names = header.names
    if header.separator == "\t" or header.filled == 1:
        return False
    has_one_field = len(columns.fields(names)) == 1
    most_words = max(len(name.split()) for name in names)
    ends_sentence = names[-1].rstrip().endswith(("?", ".", "!"))
    if not header.is_padded and not names[0].endswith(" "):
        return has_one_field and ends_sentence and len(names[-1].split()) > 1
    if has_one_field:
        return ends_sentence or most_words > 1
    return ends_sentence or (most_words > 2 and not columns.field_of(names[0]))


def find_header(lines: Sequence[tuple[int, str]], columns: Columns) -> Header | None:
    """The header among the first lines of a text."""
    candidates: list[Header] = []
    for separator in _SEPARATORS:
        records = [(number, _split(text, separator)) for number, text in lines if text.strip()]
        candidates += _candidates(records, separator, columns)
    return _choose(candidates, columns)


def find_sheet_header(rows: Sequence[tuple[int, list[str]]], columns: Columns) -> Header | None:
    """The header among the first rows of a worksheet."""
    filled = [(number, row) for number, row in rows if "".join(row).strip()]
    return _choose(_candidates(filled, "\t", columns), columns)


def _split(text: str, separator: str) -> list[str]:
    with contextlib.suppress(csv.Error):
        return cells.split_record(text, separator)
    return []


def _candidates(
    records: Sequence[tuple[int, list[str]]], separator: str, columns: Columns
) -> Iterator[Header]:
    for at, (number, names) in enumerate(records, start=1):
        if columns.fields(names):
            below = [len(row) == len(names) for _, row in records[at : at + _ROWS_CHECKED]]
            fits_rows = any(below) and 2 * sum(below) >= len(below)
            used = separator if len(names) > 1 else cells.NO_SEPARATOR
            has_first_row = any(below[:1]) and not columns.suffice(records[at][1])
            yield Header(number, used, names, fits_rows, has_first_row)


def _choose(candidates: Iterable[Header], columns: Columns) -> Header | None:
    """The first that names the needed fields, unless it is a title over a table of its own."""
    possible = [
        header
        for header in sorted(candidates, key=lambda h: (h.line, -len(columns.fields(h.names))))
        if header.fits_rows or not reads_as_sentence(header, columns)
    ]
    enough = [header for header in possible if columns.suffice(header.names)]
    if not enough:  # The nearest miss gives the best message.
        return max(possible, key=lambda h: len(columns.fields(h.names)), default=None)
    chosen = enough[0]
    for header in enough[1:]:
        is_clear = header.fits_rows and not reads_as_sentence(header, columns)
        if is_clear and _is_title(chosen, header, columns):
            chosen = header
    return chosen


def _is_title(upper: Header, lower: Header, columns: Columns) -> bool:
    """False where `upper` heads rows of its own, as it does in two files that were joined."""
    if reads_as_sentence(upper, columns):
        return not lower.is_padded
    if lower.filled <= upper.filled:
        return False
    if upper.filled > 1:
        return not upper.has_first_row
    return len(upper.names) > 1 or not upper.has_first_row or columns.is_loose(upper.names[0])


def later_header(number: int, text: str, columns: Columns) -> Header | None:
    """A line that could only be a header, as that of a second file joined to the first."""
    if len(text) > _LONGEST_REPEATED_HEADER or not columns.are_mentioned_in(text):
        return None
    header = find_header([(number, text)], columns)
    is_clear = header and columns.suffice(header.names) and not header.is_padded
    return header if is_clear else None


def starts_new_table(found: Header, header: Header, columns: Columns) -> bool:
    """Whether a line under `header` is another header, and not a row that holds a column's name."""
    if sorted(map(name_key, found.names)) == sorted(map(name_key, header.names)):
        return True
    if any(name.rstrip().endswith("?") for name in found.names):
        return False
    sure = [name for name in found.names if not columns.is_loose(name)]
    if found.separator != header.separator:
        return found.filled > 1 or columns.suffice(sure)
    # In a row, the cells under the columns that are read hold data, not names.
    under = [
        new for new, old in zip(found.names, header.names, strict=False) if columns.field_of(old)
    ]
    if any(len(name.split()) > 3 or name.strip().isdecimal() for name in under):
        return False
    is_renamed = all(map(columns.field_of, under)) and columns.suffice(sure)
    return is_renamed or len(columns.fields(found.names)) > 1
