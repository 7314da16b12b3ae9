"""CSV text to cells, and the apostrophe that keeps a spreadsheet from running a cell."""

import csv
import functools
import re
from collections.abc import Iterator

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
    if separator in ("\t", NO_SEPARATOR):  # No text holds these, so no quote hides a cell's end.
        bare = rf' *+"[^{ends}]*+'
    else:
        # A last quote may be the cell's own, unless the first quotation has plainly closed.
        bare = rf' *+"[^"{ends}]*+(?:"(?!")[^{ends}]*[^" {ends}] *+|(?<! )" [^{ends}]*+)'
    return re.compile(rf"(?:^|(?<={separator}))(?:{quoted}|{bare})(?=[{ends}]|\Z)")


def _requote(cell: re.Match[str]) -> str:
    return cell["quoted"] or '"' + cell[0].replace('"', '""') + '"'


def split_record(record: str, separator: str) -> list[str]:
    """The cells of one record. Raises csv.Error where its quotes are ambiguous."""
    if '"' in record:
        record = _quote_first_cell(separator).sub(_requote, record)
    return next(csv.reader([record], delimiter=separator, strict=True), [])


def record_lines(
    first: tuple[int, str], rest: Iterator[tuple[int, str]], separator: str
) -> list[tuple[int, str]]:
    """The numbered lines of the record that starts with `first`: a quoted cell may span several."""
    taken = [first]

    def take() -> Iterator[str]:
        yield first[1]
        for numbered in rest:
            taken.append(numbered)
            yield numbered[1]

    if '"' in first[1]:
        # This lenient pass only finds where a record ends: its cells have lost spaces and quotes.
        next(csv.reader(take(), delimiter=separator, skipinitialspace=True), None)
    return taken
