"""The one reader of question and decomposition files, for parsing, scoring and training."""

import contextlib
import csv
import dataclasses
import io
import itertools
import json
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from qdmr_jax.errors import InputError
from qdmr_jax.io import cells

HEADER_LINES = 100  # How far down a table its header may stand.

_FIELD_OF_COLUMN = {
    "question_id": "question_id",
    "id": "question_id",
    "question_text": "question_text",
    "question": "question_text",
    "decomposition": "decomposition",
    # ComplexWebQuestions
    "sparql": "sparql",
    "compositionality_type": "compositionality_type",
    "machine_question": "machine_question",
    "webqsp_question": "webqsp_question",
}
_SEPARATORS = (",", "\t", ";")
_FENCE = "```"
_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON_OBJECT = re.compile(r'\s*\{\s*["}]')

_Lines = Iterator[tuple[int, str]]


@dataclasses.dataclass(frozen=True)
class Row:
    """One row and the line where it starts. A field is None where its column is absent.

    In a JSON array, `line` is the row's place, from 1.
    """

    line: int
    question_id: str | None = None
    question_text: str | None = None
    decomposition: str | None = None
    sparql: str | None = None
    compositionality_type: str | None = None
    machine_question: str | None = None
    webqsp_question: str | None = None


@dataclasses.dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    names: list[str]
    fields: frozenset[str]


def read_rows(path: str | Path, required: Sequence[str], keep_blank: bool = False) -> Iterator[Row]:
    """Streams the rows of a .csv, .tsv, .json, .jsonl or .txt file, or of standard input for "-".

    `required` names the fields of `Row` whose columns must exist; their cells may still be empty.
    The question keeps its padding, which SARI counts; the id and the decomposition lose theirs.
    Blank rows are dropped, unless `keep_blank`. A fault raises InputError when it is reached.
    """
    readers = {".csv": _table, ".tsv": _table, ".txt": _text, "": _text}
    readers |= {".json": _json, ".jsonl": _json_lines}
    reader = readers.get(Path(path).suffix.lower())
    if reader is None:
        raise InputError(f"{path}: unknown file type; save it as .csv, .tsv, .json, .jsonl or .txt")
    name = "standard input" if str(path) == "-" else path
    try:
        with _open(path) as file:
            yield from reader(_numbered(file), required, keep_blank)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}; check the path") from None


@contextlib.contextmanager
def _open(path: str | Path) -> Iterator[io.TextIOWrapper]:
    with (
        contextlib.nullcontext(sys.stdin.buffer)
        if str(path) == "-"
        else Path(path).open("rb") as raw
    ):
        # Bad bytes pass as surrogates, so that their line can be named.
        file = io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape", newline="")
        try:
            yield file
        finally:
            file.detach()  # Else it would close standard input.


def _numbered(file: Iterable[str]) -> _Lines:
    for number, text in enumerate(file, start=1):
        # UTF-16 without a byte-order mark decodes cleanly, with a NUL beside each letter.
        if _SURROGATE.search(text) or (number == 1 and "\0" in text):
            raise InputError(f"line {number}: the text is not UTF-8; save the file as UTF-8")
        yield number, text


def _field(column: str) -> str | None:
    return _FIELD_OF_COLUMN.get("_".join(column.lower().replace("-", " ").split()))


def _describe(fields: Iterable[str]) -> str:
    """The accepted names, as in "question_text (or question) and decomposition"."""
    short = {field: name for name, field in _FIELD_OF_COLUMN.items() if name != field}
    return " and ".join(f"{f} (or {short[f]})" if f in short else f for f in fields)


def _positions(where: str, names: Sequence[str], required: Sequence[str]) -> dict[str, int]:
    """Where each field stands among a header's columns or a JSON object's keys."""
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        field = _field(name)
        if field in positions:
            raise InputError(
                f"{where}: {names[positions[field]].strip()!r} and {name.strip()!r} both "
                f"give the {field}; rename or remove one"
            )
        if field:
            positions[field] = position
    if missing := [field for field in required if field not in positions]:
        raise InputError(f"{where}: found no {_describe(missing)}; add it, or correct its name")
    return positions


def _row(line: int, values: dict[str, str]) -> Row:
    """Some systems save an accent apart from its letter. Ids stay as they are, to be joined on."""
    texts = {f: v if f == "question_id" else normalize("NFC", v) for f, v in values.items()}
    return Row(line, **{f: v if f == "question_text" else v.strip() for f, v in texts.items()})


def _find_header(lines: Iterable[tuple[int, str]]) -> _Header | None:
    """The first line that names the most fields, since a title may be a column's name too."""
    candidates = []
    for (number, text), separator in itertools.product(lines, _SEPARATORS):
        with contextlib.suppress(csv.Error):
            names = cells.split_record(text, separator)
            if fields := frozenset(filter(None, map(_field, names))):
                used = separator if len(names) > 1 else cells.NO_SEPARATOR
                candidates.append(_Header(number, used, names, fields))
    return max(candidates, key=lambda header: len(header.fields), default=None)


def _table(lines: _Lines, required: Sequence[str], keep_blank: bool) -> Iterator[Row]:
    top = list(itertools.islice(lines, HEADER_LINES))
    header = _find_header(top)
    if header is None:
        columns = _describe(required or ["question_text"])
        raise InputError(f"line 1: found no header; start the table with a row naming {columns}")
    positions = _positions(f"line {header.line}", header.names, required)
    width = len(header.names)
    named = max(i for i, name in enumerate(header.names, start=1) if name.strip())
    body = itertools.chain((line for line in top if line[0] > header.line), lines)
    fenced = any(text.startswith(_FENCE) for number, text in top if number < header.line)
    for number, record in cells.read_records(body, header.separator):
        if (fenced and record == [_FENCE]) or (width > 1 and record == header.names):
            continue  # The end of a pasted Markdown block, or the header of an appended file.
        if not "".join(record).strip():
            if not keep_blank:
                continue
        elif len(record) > width or "".join(record[named:]).strip():
            raise InputError(
                f"line {number}: {len(record)} cells, but the header names only {named}; "
                f"put quotes around any cell that contains {header.separator!r}"
            )
        record += [""] * (width - len(record))
        yield _row(number, {f: cells.unescape_formula(record[i]) for f, i in positions.items()})


def _json_lines(lines: _Lines, required: Sequence[str], keep_blank: bool) -> Iterator[Row]:
    for number, text in lines:
        if text.strip():
            pairs = _load_json(text.rstrip(), number, "write one whole JSON object on each line")
            yield _row(number, _json_values(f"line {number}", pairs, required))
        elif keep_blank:
            yield _row(number, dict.fromkeys(required, ""))


def _json(lines: _Lines, required: Sequence[str], keep_blank: bool) -> Iterator[Row]:
    """An array of objects, which is read whole; or JSON Lines under this name."""
    (_, first), lines = _first_filled(lines)
    if not first.lstrip().startswith("["):
        yield from _json_lines(lines, required, keep_blank)
        return
    rows = _load_json("".join(text for _, text in lines), 1, "mend it, or fetch the file again")
    for place, pairs in enumerate(rows, start=1):
        yield _row(place, _json_values(f"row {place}", pairs, required))


def _load_json(text: str, first_line: int, mend: str) -> Any:
    try:
        # Pairs keep a repeated key visible, and numbers stay as typed. pandas writes NaN for null.
        return json.loads(
            text,
            object_pairs_hook=tuple,
            parse_int=str,
            parse_float=str,
            parse_constant=lambda _: None,
        )
    except (json.JSONDecodeError, RecursionError) as error:
        line = first_line + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "nested too deeply")
        raise InputError(f"line {line}: invalid JSON ({cause}); {mend}") from None


def _json_values(where: str, pairs: Any, required: Sequence[str]) -> dict[str, str]:
    if not isinstance(pairs, tuple):
        raise InputError(f"{where}: not a JSON object; write one for each row")
    values = {}
    for field, position in _positions(where, [key for key, _ in pairs], required).items():
        key, value = pairs[position]
        if not isinstance(value, str | None) or _SURROGATE.search(value or ""):
            raise InputError(f"{where}: {key!r} is not text; make it a valid JSON string")
        values[field] = value or ""
    return values


def _first_filled(lines: _Lines) -> tuple[tuple[int, str], _Lines]:
    """The first line that is not blank, and all the lines again."""
    lines, ahead = itertools.tee(lines)
    return next((line for line in ahead if line[1].strip()), (1, "")), lines


def _could_be_question(header: _Header) -> bool:
    """True of a line such as "Question, who won?", where one word alone looks like a column."""
    return len(header.fields) == 1 and header.separator in (",", ";")


def _text(lines: _Lines, required: Sequence[str], keep_blank: bool) -> Iterator[Row]:
    """A question a line, unless the first line opens JSON Lines or a table, as a pipe's may."""
    first, lines = _first_filled(lines)
    if _JSON_OBJECT.match(first[1]):
        yield from _json_lines(lines, required, keep_blank)
    elif (header := _find_header([first])) and not _could_be_question(header):
        yield from _table(lines, required, keep_blank)
    elif missing := [field for field in required if field != "question_text"]:
        raise InputError(
            f"line 1: plain text holds only questions; use a table with {_describe(missing)}"
        )
    else:
        for number, text in lines:
            if keep_blank or text.strip():
                yield Row(number, question_text=text.rstrip("\r\n"))
