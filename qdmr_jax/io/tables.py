"""The one reader of question and decomposition files, for parsing, scoring and training."""

import dataclasses
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from unicodedata import normalize

from qdmr_jax.errors import InputError
from qdmr_jax.io import binary_tables, cells, headers, sources
from qdmr_jax.io.columns import DECOMPOSITION, ID, QUESTION, Columns, ReadOptions
from qdmr_jax.io.delimited import FENCE, DelimitedRows
from qdmr_jax.io.json_rows import JSON_START, json_rows
from qdmr_jax.io.sources import Lines

logger = logging.getLogger(__name__)

_DELIMITED, _JSON = (".csv", ".tsv"), (".json", ".jsonl", ".ndjson")
_BINARY = {".parquet": binary_tables.parquet_rows, ".xlsx": binary_tables.workbook_rows}
SUFFIXES = (".txt", *_DELIMITED, *_JSON, *_BINARY)

_FENCE_LINE = re.compile(rf"{FENCE}\w*\s*")  # around a pasted Markdown block
_Fields = Iterator[tuple[int, dict[str, str] | None]]  # None is a blank row.


@dataclasses.dataclass(frozen=True)
class Row:
    """One row and the line where it starts. A field is None where its column is absent.

    In a JSON array or a Parquet file, `line` is the row's place, from 1.
    """

    line: int
    question_id: str | None = None
    question_text: str | None = None
    decomposition: str | None = None
    sparql: str | None = None
    compositionality_type: str | None = None
    machine_question: str | None = None
    webqsp_question: str | None = None
    logical_form: str | None = None


def read_rows(path: str | Path, required: Sequence[str], keep_blank: bool = False) -> Iterator[Row]:
    """Streams the rows of a file with one of `SUFFIXES`, or of standard input for "-".

    `required` names the fields of `Row` whose columns must exist; their cells may still be empty.
    The question keeps its padding, which SARI counts; the id and the decomposition lose theirs.
    Blank rows are dropped, unless `keep_blank`. A fault raises InputError when it is reached.
    """
    return Table(path, required).rows(keep_blank)


class Table:
    """As `read_rows`, under a command's flags. It also tells which columns it has read."""

    def __init__(
        self, path: str | Path, required: Sequence[str], options: ReadOptions | None = None
    ) -> None:
        self.path, self.name, self._options = path, sources.display_name(path), options
        self.columns = Columns(required, options)
        self._warnings: set[str] = set()

    def rows(self, keep_blank: bool = False) -> Iterator[Row]:
        for line, fields in self._fields():
            if fields is not None:
                yield _row(line, fields)
            elif keep_blank:
                yield _row(line, dict.fromkeys((*self.columns.required, *self.columns.used), ""))

    def _fields(self) -> _Fields:
        suffix = sources.format_suffix(self.path)
        if suffix and suffix not in SUFFIXES:
            raise InputError(f"{self.path}: unknown file type; save it as {', '.join(SUFFIXES)}")
        if suffix in _BINARY:
            with sources.open_bytes(self.path) as file:
                yield from _BINARY[suffix](file, self.columns)
            return
        options = self._options
        encoding = (options.encoding, options.encoding_flag) if options else ()
        with sources.open_lines(self.path, *encoding) as lines:
            if suffix in _JSON:
                yield from json_rows(_unfenced(lines), self.columns)
            elif suffix in _DELIMITED:
                yield from self._delimited(lines)
            else:
                yield from self._any_text(lines)

    def _delimited(self, lines: Lines) -> _Fields:
        top, may_wait = [], sources.is_stream(self.path)
        for number, text in itertools.islice(lines, headers.HEADER_LINES):
            top.append((number, text))
            if may_wait and headers.later_header(number, text, self.columns):
                break
        header = headers.find_header(top, self.columns)
        if header is None:
            raise self.columns.no_header()
        yield from self._under(header, top, lines)

    def _under(self, header: headers.Header, top: list[tuple[int, str]], lines: Lines) -> _Fields:
        is_fenced = any(text.startswith(FENCE) for number, text in top if number < header.line)
        body = itertools.chain((line for line in top if line[0] > header.line), lines)
        return DelimitedRows(header, self.columns, self._warn).read(body, is_fenced)

    def _any_text(self, lines: Lines) -> _Fields:
        """A text a line, unless the first line opens JSON or a table."""
        top = []
        for number, text in lines:
            top.append((number, text))
            if text.strip() and not _FENCE_LINE.fullmatch(text):
                break
        else:
            return
        if JSON_START.match(text):
            yield from json_rows(_unfenced(itertools.chain(top, lines)), self.columns)
            return
        if header := headers.find_header(top, self.columns):
            yield from self._under(header, top, lines)
            return
        if "\t" in text.strip() and not sources.is_stream(self.path):
            top += itertools.islice(lines, headers.HEADER_LINES)
            tabs = [text.strip().count("\t") for _, text in top if text.strip()]
            if len(tabs) > 1 and len(set(tabs)) == 1:
                raise self.columns.no_header()
        yield from self._plain(_unfenced(itertools.chain(top, lines)))

    def _plain(self, lines: Lines) -> _Fields:
        for number, text in lines:
            if header := headers.later_header(number, text, self.columns):
                if header.filled > 1:
                    raise InputError(
                        f"line {number} is a table's header, under lines of plain text; "
                        "remove those lines, or read the file as a .csv if they are its title"
                    )
                self._warn(f"line {number} looks like a header, but is read as a row")
            where, text = f"line {number}", text.rstrip("\r\n")
            if self.columns.text_field == DECOMPOSITION:  # A CSV writer quotes those with commas.
                text = "".join(cells.split_record(text, cells.NO_SEPARATOR))
            yield number, self.columns.bare(where, text) if text.strip() else None

    def _warn(self, message: str) -> None:
        if message not in self._warnings:  # A file may be read twice.
            self._warnings.add(message)
            logger.warning("%s: %s", self.name, message)


def _unfenced(lines: Lines) -> Lines:
    return (line for line in lines if not _FENCE_LINE.fullmatch(line[1]))


def _row(line: int, values: dict[str, str]) -> Row:
    """Some systems save an accent apart from its letter. Ids stay as they are, to be joined on."""
    texts = {f: v if f == ID else normalize("NFC", v) for f, v in values.items()}
    return Row(line, **{f: v if f == QUESTION else v.strip() for f, v in texts.items()})
