import openpyxl
import pyarrow
import pytest
from pyarrow import parquet

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import Row, read_rows

QUESTION = ["question_text"]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_parquet_gives_its_columns_as_text(tmp_path):
    columns = {"qid": [7.0, None], "query": ["Who is Zoë?", None], "decomposition": [["a"], []]}
    parquet.write_table(pyarrow.table(columns), path := tmp_path / "q.parquet", row_group_size=1)
    assert list(read_rows(path, QUESTION)) == [Row(1, "7", "Who is Zoë?"), Row(2, "", "")]
    with pytest.raises(InputError, match="row 1: 'decomposition' is not text"):
        list(read_rows(path, ["decomposition"]))


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    header = [None, "ID", "Question"]
    rows = [["Questions"], [], header, [None, 7, '"Jaws",\nor Zoë?'], [], header, [None, "b"]]
    sheets = {"notes": [["id", "note"]], "hidden": [["question"], ["Who?"]], "polls": rows}
    assert list(read_rows(workbook(tmp_path / "q.xlsx", **sheets), QUESTION)) == [
        Row(4, "7", '"Jaws",\nor Zoë?'),
        Row(7, "b", ""),
    ]


def test_two_sheets_of_questions_are_ambiguous(tmp_path):
    path = workbook(tmp_path / "q.xlsx", train=[["question"], ["a"]], dev=[["question"], ["b"]])
    with pytest.raises(InputError, match="'train' and 'dev' both"):
        list(read_rows(path, QUESTION))
