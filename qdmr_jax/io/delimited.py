"""The rows under a header in CSV or TSV text, none of them merged with another or cut."""

import csv
from collections.abc import Callable, Iterator, Sequence

from qdmr_jax.errors import InputError
from qdmr_jax.io import cells
from qdmr_jax.io.columns import DECOMPOSITION, ID, QUESTION, Columns
from qdmr_jax.io.headers import Header, later_header, starts_new_table
from qdmr_jax.io.sources import Lines

FENCE = "```"
_QUOTE_MEND = 'put the whole cell in quotes and write each quote inside it as ""'


class DelimitedRows:
    def __init__(self, header: Header, columns: Columns, warn: Callable[[str], None]) -> None:
        self._columns, self._warn = columns, warn
        self._start(header)

    def _start(self, header: Header) -> None:
        self._header, self._separator, self._width = header, header.separator, len(header.names)
        self._positions = self._columns.positions(f"line {header.line}", header.names)
        self._named = max(i for i, name in enumerate(header.names, start=1) if name.strip())

    def read(self, lines: Lines, is_fenced: bool) -> Iterator[tuple[int, dict[str, str] | None]]:
        """Each row's first line and its fields, or None for a blank row."""
        for first in lines:
            for number, text in self._records(cells.record_lines(first, lines, self._separator)):
                if is_fenced and text.strip() == FENCE:
                    continue  # The end of a pasted Markdown block.
                found = later_header(number, text, self._columns)
                if found and starts_new_table(found, self._header, self._columns):
                    self._start(found)
                    continue
                record = self._cells(number, text)
                if not "".join(record).strip():
                    yield number, None
                elif record != self._header.names:
                    self._check_width(number, record)
                    record += [""] * (self._width - len(record))
                    positions = self._positions.items()
                    yield number, {f: cells.unescape_formula(record[at]) for f, at in positions}

    def _records(self, lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
        """One record, unless the quote that joins these lines is a stray one."""
        if len(lines) == 1:
            return lines
        (start, _), (end, _) = lines[0], lines[-1]
        whole = "".join(text for _, text in lines)
        rows = [text.rstrip("\r\n").split(self._separator) for _, text in lines if text.strip()]
        if self._separator == "\t":
            # Many programs write TSV with no quoting at all.
            if all(len(row) >= self._width for row in rows) and not "".join(rows[0][self._width :]):
                return lines
            is_doubtful = min(map(len, rows)) > 1 and any(
                "\t" in cell and "\n" in cell for cell in self._cells(start, whole)
            )
        elif self._width == 1:
            is_doubtful = rows[0][0].rstrip().endswith("?") and not whole.rstrip().endswith('?"')
        else:
            is_doubtful = len(rows[0]) == self._width and any(map(self._could_be_row, rows[1:]))
        if is_doubtful:
            raise InputError(
                f"line {start}: a quote is unclosed, and would join the rows down to line {end}; "
                f"{_QUOTE_MEND}, or take the line breaks out of the cell"
            )
        if self._width == 1:
            self._warn(f"lines {start} to {end} are read as one row, since quotes enclose them")
        return [(start, whole)]

    def _could_be_row(self, pieces: Sequence[str]) -> bool:
        """False of a line of prose, whose commas have spaces after them."""
        if len(pieces) != self._width:
            return False
        if not self._header.is_padded and any(piece.startswith(" ") for piece in pieces[1:]):
            return False
        return all(
            len(pieces[at].split()) <= 1 if field == ID else any(map(str.isalpha, pieces[at]))
            for field, at in self._positions.items()
            if field == ID or field in self._columns.required
        )

    def _cells(self, number: int, text: str) -> list[str]:
        try:
            record = cells.split_record(text, self._separator)
        except csv.Error:
            raise InputError(
                f"line {number}: a quote is unclosed or misplaced; {_QUOTE_MEND}"
            ) from None
        if self._separator == "\t" and len(record) < self._width:
            line = text.rstrip("\r\n")
            if "\n" not in line and line.count("\t") + 1 == self._width:
                return line.split("\t")  # Two stray quotes had joined cells.
        return record

    def _check_width(self, number: int, record: list[str]) -> None:
        mend = f"put quotes around any cell that contains {self._separator!r}"
        if "".join(record[self._named :]).strip():
            raise InputError(
                f"line {number}: {len(record)} cells, but the header names only {self._named}; "
                + mend
            )
        for field in (QUESTION, DECOMPOSITION):
            at = self._positions.get(field, len(record))
            if at + 1 < len(record) and self._is_cut(record, at):
                raise InputError(
                    f"line {number}: the {field} seems to run on into the next cell; {mend}"
                )

    def _is_cut(self, record: list[str], at: int) -> bool:
        """An empty or absent last cell leaves room for the two halves of an unquoted text."""
        text, rest = record[at], record[at + 1]
        if self._separator == "\t" or not rest.strip():
            return False
        if self._separator == ";" and text.startswith("return ") and rest.startswith("return "):
            return len(record) > self._width or text.endswith(" ")
        is_spaced = rest[0] == " " and not self._header.is_padded and not text.startswith(" ")
        is_number = text[-1:].isdecimal() and rest[:3].isdecimal()
        if not (is_spaced or is_number) or text.rstrip().endswith(("?", ".")):
            return False
        return rest.rstrip().endswith("?") or (is_spaced and len(record) > self._width)
