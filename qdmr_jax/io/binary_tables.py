"""Rows from Parquet files and Excel workbooks. Each library is imported when it is needed."""

import contextlib
import itertools
import math
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

from qdmr_jax.errors import InputError
from qdmr_jax.io.cells import NO_SEPARATOR
from qdmr_jax.io.columns import ID, Columns
from qdmr_jax.io.headers import HEADER_LINES, Header, find_sheet_header, starts_new_table

_Rows = Iterator[tuple[int, dict[str, str] | None]]
_SheetRows = Iterator[tuple[int, list[str]]]


def parquet_rows(file: BinaryIO, columns: Columns) -> _Rows:
    """Each row's place, from 1, and its fields."""
    from pyarrow import parquet

    with _damage_as_input_error("Parquet"):
        table = parquet.ParquetFile(file)
        names = table.schema_arrow.names
        used = {f: names[at] for f, at in columns.positions("its columns", names).items()}
        batches = table.iter_batches(batch_size=4096, columns=list(used.values()))
        rows = (row for batch in batches for row in batch.to_pylist())
        for place, row in enumerate(rows, start=1):
            fields = {}
            for field, name in used.items():
                if not isinstance(row[name], list | dict):
                    fields[field] = _text(row[name])
                elif field == ID or field in columns.required:
                    raise InputError(f"row {place}: {name!r} is not text; store it as strings")
            yield place, fields


def workbook_rows(file: BinaryIO, columns: Columns) -> _Rows:
    """Each row's number and its fields, from the one visible sheet that has the columns."""
    import openpyxl

    with _damage_as_input_error("Excel"):
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        with contextlib.closing(book):
            sheet, header = _find_sheet(book, columns)
            positions = columns.positions(f"line {header.line}", header.names)
            for number, row in itertools.islice(_sheet_rows(sheet), header.line, None):
                found = Header(number, "\t" if len(row) > 1 else NO_SEPARATOR, row)
                if columns.suffice(row) and starts_new_table(found, header, columns):
                    header, positions = found, columns.positions(f"line {number}", row)
                elif "".join(row).strip():
                    row += [""] * (len(header.names) - len(row))
                    yield number, {field: row[at] for field, at in positions.items()}
                else:
                    yield number, None


def _find_sheet(book: Any, columns: Columns) -> tuple[Any, Header]:
    headed = []
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs record too small a size, which would lose rows.
        top = list(itertools.islice(_sheet_rows(sheet), HEADER_LINES))
        if sheet.sheet_state == "visible" and (header := find_sheet_header(top, columns)):
            headed.append((sheet, header))
    if not headed:
        raise columns.no_header()
    enough = [(sheet, header) for sheet, header in headed if columns.suffice(header.names)]
    if len(enough) > 1:
        raise InputError(
            f"the sheets {enough[0][0].title!r} and {enough[1][0].title!r} both have the columns; "
            "hide or remove all but one"
        )
    return (enough or headed)[0]


def _sheet_rows(sheet: Any) -> _SheetRows:
    from openpyxl.utils.escape import unescape

    for number, values in enumerate(sheet.iter_rows(values_only=True), start=1):
        yield number, [unescape(_text(value)) for value in values]


def _text(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():  # pandas turns ids with a gap into floats.
        return str(int(value))
    return value.decode() if isinstance(value, bytes) else str(value)


@contextlib.contextmanager
def _damage_as_input_error(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Neither library has one type of error for a damaged file.
        cause = " ".join(str(error).split())[:120]
        raise InputError(
            f"not a readable {kind} file ({cause}); save it again, or correct its name"
        ) from None
