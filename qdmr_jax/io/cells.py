"""CSV text to cells, and the apostrophe that keeps a spreadsheet from running a cell."""

import csv
import functools
import re
from collections.abc import Iterable, Iterator

from qdmr_jax.errors import InputError

# For a table of one column, whose commas are text. No valid UTF-8 holds a surrogate.
NO_SEPARATOR = "\ud800"

# Leading apostrophes count too, so that removing one always restores the original.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")

# The module's default cuts off at 128 KiB, and it has no setting for one reader alone.
csv.field_size_limit(2**31 - 1)


def escape_formula(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """The inverse of `escape_formula`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@functools.cache
def _quote_first_cell(separator: str) -> re.Pattern[str]:
    """Matches a quoted cell with its padding, or a bare one such as: "Jaws" came out when?"""
    ends = rf"{separator}\r\n"
    quoted = r' *+(?P<quoted>"(?:[^"]++|"")*+") *+'
    bare = rf' *+"[^"{ends}]*+"(?!")(?:[^{ends}]*[^" {ends}]) *+'
    return re.compile(rf"(?:^|(?<={separator}))(?:{quoted}|{bare})(?=[{ends}]|\Z)")


def _requote(cell: re.Match[str]) -> str:
    return cell["quoted"] or '"' + cell[0].replace('"', '""') + '"'


def split_record(record: str, separator: str) -> list[str]:
    """The cells of one record. Raises csv.Error where its quotes are ambiguous."""
    if '"' in record:
        record = _quote_first_cell(separator).sub(_requote, record)
    return next(csv.reader([record], delimiter=separator, strict=True))


def read_records(
    lines: Iterable[tuple[int, str]], separator: str
) -> Iterator[tuple[int, list[str]]]:
    """The first line number and the cells of each record, which may span several lines."""
    taken: list[tuple[int, str]] = []

    def take() -> Iterator[str]:
        for numbered in lines:
            taken.append(numbered)
            yield numbered[1]

    # This lenient pass only finds where a record ends: its cells have lost spaces and quotes.
    for _ in csv.reader(take(), delimiter=separator, skipinitialspace=True):
        number, record = taken[0][0], "".join(text for _, text in taken)
        taken.clear()
        try:
            cells = split_record(record, separator)
        except csv.Error:
            raise InputError(
                f"line {number}: a quote is unclosed or misplaced; put the whole cell in quotes "
                'and write each quote inside it as ""'
            ) from None
        yield number, cells
