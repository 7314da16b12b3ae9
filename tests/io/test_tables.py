import csv
import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from qdmr_jax.errors import InputError
from qdmr_jax.io.columns import ReadOptions
from qdmr_jax.io.tables import Row, Table, read_rows

QUESTION = ["question_text"]
DECOMPOSITION = ["decomposition"]
HEADER = "question_id,question_text,decomposition\n"
FIRST = "a,Who is Zoë?,return Zoë ;return name of #1\n"
SECOND = 'b,"In 東京, who said ""no""?",return people\n'
CLEAN = HEADER + FIRST + SECOND
EXPECTED = [
    ("a", "Who is Zoë?", "return Zoë ;return name of #1"),
    ("b", 'In 東京, who said "no"?', "return people"),
]
JSON_LINES = (
    '{"question_id": "a", "question_text": "Who is Zo\\u00eb?",'
    ' "decomposition": "return Zoë ;return name of #1"}\n'
    '{"ID": " b ", "Question": "In 東京, who said \\"no\\"?", "Decomposition": "return people",'
    ' "steps": [{"id": 1}]}\n'
)
OBJECTS = [json.loads(line) for line in JSON_LINES.splitlines()]
SEMICOLONS = (
    'id;question;decomposition\na;Who is Zoë?;"return Zoë ;return name of #1"\n'
    'b;"In 東京, who said ""no""?";return people\n'
)
TABS = (
    "id\tquestion\tdecomposition\na\tWho is Zoë?\treturn Zoë ;return name of #1\n"
    'b\tIn 東京, who said "no"?\treturn people\n'
)


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(name, content, required=QUESTION, **options):
        content = content.encode() if isinstance(content, str) else content
        if name == "-":
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content), "ascii"))
            return list(read_rows("-", required, **options))
        (tmp_path / name).write_bytes(content)
        return list(read_rows(tmp_path / name, required, **options))

    return read


def values(rows):
    return [(row.question_id, row.question_text, row.decomposition) for row in rows]


SAME_AS_CLEAN = {
    "clean": ("q.csv", CLEAN),
    "byte-order mark": ("q.csv", "\ufeff" + CLEAN),
    "CRLF": ("q.csv", CLEAN.replace("\n", "\r\n")),
    "CR": ("q.csv", CLEAN.replace("\n", "\r")),
    "no last newline": ("q.csv", CLEAN.rstrip()),
    "upper-case suffix": ("Q.CSV", CLEAN),
    "semicolons": ("q.csv", SEMICOLONS),
    "Excel's sep line": ("q.csv", "sep=;\n" + SEMICOLONS),
    "tabs": ("q.tsv", TABS),
    "tabs in .csv": ("q.csv", TABS),
    "tabs in .txt": ("q.txt", TABS),
    "header case": ("q.csv", "Question ID,QUESTION_TEXT,Decomposition\n" + FIRST + SECOND),
    "short names": ("q.csv", "id,question,decomposition\n" + FIRST + SECOND),
    "extra columns": ("q.csv", "".join(f",x,{row[:-1]},y\n" for row in (HEADER, FIRST, SECOND))),
    "trailing separators": ("q.csv", CLEAN.replace("\n", ",,\n")),
    "blank rows": ("q.csv", "\n" + HEADER + ",,\n" + FIRST + "  \n\n" + SECOND + ",,,,\n"),
    "title": ("q.csv", 'Our "best questions, part 1; draft\n\n' + CLEAN),
    "title that is a column name": ("q.csv", "Question,,\n" + CLEAN),
    "Markdown fence": ("q.csv", f"```csv\n{CLEAN}```\n"),
    "two files joined": ("q.csv", HEADER + FIRST + HEADER + SECOND),
    "padding": (
        "q.csv",
        " id , question , decomposition \n a ,Who is Zoë?, return Zoë ;return name of #1 \n"
        ' "b" , "In 東京, who said ""no""?" , "return people"  \n',
    ),
    "JSON Lines": ("q.jsonl", JSON_LINES),
    "JSON Lines from Windows": ("q.jsonl", "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n")),
    "piped JSON Lines": ("-", "\ufeff\n" + JSON_LINES),
    "piped table": ("-", CLEAN),
    "a trailing empty cell": ("q.csv", HEADER + FIRST.replace("\n", ",\n") + SECOND),
    "a trailing tab": ("q.tsv", TABS.replace("people", "people\t")),
    "camel case": ("q.csv", "QuestionID,questionText,Decomposition\n" + FIRST + SECOND),
    "joined, with marks": ("q.csv", f"\ufeff{HEADER}{FIRST}\ufeff{HEADER.upper()}{SECOND}"),
    "joined, in another order": (
        "q.csv",
        f'{HEADER}{FIRST}decomposition,id,question\nreturn people,b,"In 東京, who said ""no""?"',
    ),
    "NDJSON": ("q.ndjson", JSON_LINES),
    "gzip": ("q.CSV.gz", gzip.compress(CLEAN.encode())),
    "array": ("q.json", json.dumps(OBJECTS, indent=2)),
    "array in .txt": ("q.txt", json.dumps(OBJECTS)),
    "joined arrays": ("q.json", "".join(json.dumps([row], indent=2) for row in OBJECTS)),
    "indented objects": ("-", "\n".join(json.dumps(row, indent=2) for row in OBJECTS)),
    "wrapped array": ("q.json", json.dumps({"version": 1, "data": OBJECTS}, indent=2)),
}


@pytest.mark.parametrize(("name", "content"), SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_as_people_save_it_gives_the_clean_result(read, name, content):
    assert values(read(name, content)) == EXPECTED


@pytest.mark.parametrize("name", ["q.txt", "-"])
def test_plain_text_is_a_question_a_line(read, name):
    assert read(name, '\ufeffQuestion, who won?\r\n\r\n"Jaws", é; or\tnot \n{x} is?') == [
        Row(1, None, "Question, who won?"),
        Row(3, None, '"Jaws", é; or\tnot '),
        Row(4, None, "{x} is?"),
    ]


def test_standard_input_stays_open(read):
    read("-", "Who?\n")
    assert not sys.stdin.closed


@pytest.mark.parametrize(
    ("name", "template"),
    [("q.txt", "%s\n"), ("q.csv", "id,question\n1,%s\n"), ("q.jsonl", '{"question": "%s"}\n')],
)
@pytest.mark.parametrize("question", ["a\u2028b\x85c", " padded ", "x" * 300_000], ids=len)
def test_a_question_comes_whole_and_unstripped(read, name, template, question):
    assert [row.question_text for row in read(name, template % question)] == [question]


def test_one_column_takes_separators_as_text(read):
    typed = 'question\nIn Rome, who; or\twhat?\n"Saved, with ""quotes"""\n"Up, Up" is by whom?\n'
    assert [row.question_text for row in read("q.csv", typed)] == [
        "In Rome, who; or\twhat?",
        'Saved, with "quotes"',
        '"Up, Up" is by whom?',
    ]


def test_a_typed_question_may_open_with_a_quotation(read):
    rows = read("q.tsv", 'id\tquestion\n1\t"Jaws" is by whom?\n')
    assert values(rows) == [("1", '"Jaws" is by whom?', None)]


def test_blank_predictions_keep_their_places_on_request(read):
    content = 'decomposition\na ;b , c\n\n""\n"d ;e"\n'
    kept = read("p.csv", content, DECOMPOSITION, keep_blank=True)
    assert values(kept) == [(None, None, text) for text in ("a ;b , c", "", "", "d ;e")]
    assert read("p.csv", content, DECOMPOSITION) == [kept[0], kept[3]]
    kept = read("p.jsonl", '\n{"decomposition": "a"}\n', DECOMPOSITION, keep_blank=True)
    assert values(kept) == [(None, None, ""), (None, None, "a")]


def test_a_row_without_a_question_is_kept(read):
    assert values(read("q.csv", "id,question\n1,\n2\n")) == [("1", "", None), ("2", "", None)]
    rows = read("q.jsonl", '{"id": 1, "question": null}\n{"id": 2.50, "question": NaN}')
    assert values(rows) == [("1", "", None), ("2.50", "", None)]


def test_a_row_knows_its_first_line(read):
    rows = read("q.csv", 'Title\nid,question\n1,"two\nlines"\n\n2,x\n')
    assert rows == [Row(3, "1", "two\nlines"), Row(6, "2", "x")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "id,question\n1,a\n2,In Rome, who?\n", "line 3: 3 cells.*quotes.*','"),
        ("q.csv", "id,question,\n1,In Rome, who?\n", "line 2: 3 cells"),
        ("q.csv", "id;question;decomposition\n1;a;b ;c\n", "line 2: 4 cells.*';'"),
        ("q.csv", 'id,question\n1,"open\n2,b\n', "line 2: a quote is unclosed"),
        ("q.csv", 'id,question\n1,"open\n2,"b"\n', "line 2: a quote is unclosed"),
        ("q.csv", 'id,question\n1,"said "no" twice"\n', "line 2: a quote is unclosed or misplaced"),
        ("q.csv", "question,Question_Text\na,b\n", "line 1: 'question' and 'Question_Text' both"),
        ("q.csv", "Title\nid,ask\n1,a\n", r"line 2: found no question_text \(or question\)"),
        ("q.csv", "Who won?\n", "line 1: found no header"),
        ("q.csv", "", "line 1: found no header"),
        ("q.csv", "question\na\nZoë\n".encode("cp1252"), "line 3: .* not UTF-8"),
        ("q.txt", "Who?\n".encode("utf-16"), "line 1: .* not UTF-8"),
        ("q.txt", "Who?\n".encode("utf-16-le"), "line 1: .* not UTF-8"),
        ("-", b"a\n" * 9000 + b"\xe9\n", "standard input: line 9001: .* not UTF-8"),
        ("q.jsonl", '{"question": "a"}\n{"question": "b\n', "line 2: invalid JSON"),
        ("q.jsonl", "[" * 100_000, "line 1: invalid JSON"),
        ("q.jsonl", '[{"question": "a"}, 5]\n', "row 2: not a JSON object"),
        ("q.json", '{"id": 2, "data": ["a", "b"]}', "line 1: found no question_text"),
        ("q.json", '{"q": "a", "hops": [{"question": "b"}]}', "line 1: found no question_text"),
        ("q.jsonl", '{"question": "a"}\n{"text": "b"}', "line 2: found no question_text"),
        ("q.csv", "text,query\na,b\n", "line 1: 'text' and 'query' both"),
        ("q.csv", 'id,question\n1,"Jaws?\n2,Who?\n3,Is he 6 feet 2"\n', "line 2: .* to line 4"),
        ("q.csv", 'question,by\n"Jaws?,Al\nIs he 6 feet 2",Bo\n', "line 2: .* to line 3"),
        ("q.csv", 'question\n"Jaws?\nWho?\nIs he 6 feet 2"\n', "line 2: .* to line 4"),
        ("q.tsv", 'id\tquestion\tby\n1\t"Jaws?\n2\tIs he 2"\n', "line 2: .* to line 3"),
        ("q.csv", "id,question,by\n1,In Rome, who?\n", "line 2: the question_text seems to run"),
        ("q.csv", "id,question,by\n1,In Rome, name it,\n", "line 2: .* seems to run"),
        ("q.csv", "id,question,by\n1,Over 1,000 men?,\n", "line 2: .* seems to run"),
        ("q.csv", "question;decomposition;by\na;return b ;return c\n", "decomposition seems to"),
        ("q.txt", "1\tWho won?\n2\tWho lost?\n", "line 1: found no header"),
        ("-", "Our polls\nid,question\n1,Who?\n", "line 2 is a table's header"),
        ("q.csv.gz", CLEAN, "not a whole gzip file"),
        ("q.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "not a whole gzip file"),
        ("q.parquet", CLEAN, "not a readable Parquet file"),
        ("q.xlsx", CLEAN, "not a readable Excel file"),
        ("q.jsonl", '{"question": "a"}\n{"id": 2}\n', "line 2: found no question_text"),
        ("q.jsonl", '{"question": "a", "question": "b"}\n', "line 1: .* both"),
        ("q.jsonl", '{"question": ["a"]}\n', "line 1: 'question' is not text"),
        ("q.jsonl", '{"question": "\\ud800"}\n', "line 1: 'question' is not text"),
        ("q.xls", "", "q.xls: unknown file type"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_an_ambiguous_file_is_refused_with_cause_and_line(read, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(name, content)
    assert len(str(error.value).splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", 'text ;id of #1\n\n"return a"\n'),
        ("p.json", '["text ;id of #1", null, "return a"]'),
    ],
)
def test_predictions_may_be_bare_texts(read, name, content):
    rows = read(name, content, DECOMPOSITION, keep_blank=True)
    assert [row.decomposition for row in rows] == ["text ;id of #1", "", "return a"]


def test_plain_text_cannot_hold_both_questions_and_decompositions(read):
    with pytest.raises(InputError, match="use a table with decomposition"):
        read("p.txt", "return cubes\n", QUESTION + DECOMPOSITION)


POLL = "List the title, question, id, and date of each poll"
TWO = ["Who won?", "Who lost?"]
QUESTIONS = {
    "stray quotes in TSV": (
        "q.tsv",
        'id\tquestion\n1\t"Jaws was by whom?\n2\tWho won?\n3\tWho is 6 feet 2"\n4\tWho lost?',
        ['"Jaws was by whom?', "Who won?", 'Who is 6 feet 2"', "Who lost?"],
    ),
    "an unclosed quote in TSV": ("q.tsv", 'id\tquestion\n1\t"Up?\n2\tWho?\n', ['"Up?', "Who?"]),
    "stray quotes on one line": ("q.tsv", 'question\tanswer\n"Up?\t2"\n', ['"Up?']),
    "two quotations in TSV": ("q.tsv", 'id\tquestion\n1\t"Jaws" or "Up"\n', ['"Jaws" or "Up"']),
    "two quotations in CSV": ("q.csv", 'id,question\n1,"Jaws" or "Up"\n', ['"Jaws" or "Up"']),
    "two quotations alone": ("q.csv", 'question\n"Jaws", or "Up"\n', ['"Jaws", or "Up"']),
    "a cell of two lines": ("q.csv", 'id,question\n1,"Rome\nwho, if any?"', ["Rome\nwho, if any?"]),
    "the same in TSV": ("q.tsv", 'id\tquestion\tby\n1\t"In\nRome?"\tAl\n', ["In\nRome?"]),
    "column names in a question": (
        "q.csv",
        f"question\nWho won?\n{POLL}\nWho lost?",
        ["Who won?", POLL, "Who lost?"],
    ),
    "the same, twice": ("q.csv", f"question\n{POLL}\n{POLL}\n", [POLL, POLL]),
    "the same in plain text": ("q.txt", f"{POLL}\nWho won?\n{POLL}", [POLL, "Who won?", POLL]),
    "column names in a title": ("q.csv", f"{POLL}\nid,question\n1,Who won?\n", ["Who won?"]),
    "column names as cells": ("q.csv", "question,a,b\nWho?,id,text\nHow?,x,y", ["Who?", "How?"]),
    "a column's name as a question": ("q.csv", "question\ntext\nWho?", ["text", "Who?"]),
    "the same beside an id": ("q.csv", "id,question\na,question\n", ["question"]),
    "a title over two columns": ("q.csv", "Questions\nquestion,by\nWho won?,a\nWho lost?,b", TWO),
    "a table in .txt": ("q.txt", "question,answer\nWho won?,Al\nWho lost?,Bo\n", TWO),
    "a padded table in .txt": ("q.txt", "question, answer\nWho won?, Al\nWho lost?, Bo\n", TWO),
    "an array in .txt": ("q.txt", json.dumps(TWO), TWO),
    "an indented array in a pipe": ("-", json.dumps(TWO, indent=1), TWO),
    "brackets in plain text": ("q.txt", '["Jaws"] is by whom?', ['["Jaws"] is by whom?']),
    "an array of strings": ("q.json", json.dumps(TWO), TWO),
    "strings under a key": ("q.json", json.dumps({"questions": TWO}), TWO),
    "one indented object": ("q.json", json.dumps({"question": "Who?"}, indent=2), ["Who?"]),
    "joined lists": ("q.txt", "question\nWho won?\n\ufeffQuestion\nWho lost?\n", TWO),
    "joined tables": ("q.csv", "question,a\nWho won?,x\nquestion,b\nWho lost?,y\n", TWO),
    "a list joined to a table": ("q.csv", "question\nWho won?\nid\tquestion\n1\tWho lost?", TWO),
    "a table joined to a list": ("q.csv", "id,question\n1,Who won?\nquestion\nWho lost?", TWO),
    "a pasted list": ("q.txt", "```text\nWho won?\nWho lost?\n```\n", TWO),
    "a pasted array": ("q.json", f"```json\n{json.dumps(TWO, indent=1)}\n```\n", TWO),
    "a pasted table": ("-", "```\nid,question\n1,Who won?\n2,Who lost?\n```\n", TWO),
    "a NUL that is not UTF-16": ("q.txt", "Who won?\0", ["Who won?\0"]),
    "query": ("q.csv", "query\nWho won?\nWho lost?", TWO),
    "text": ("q.jsonl", '{"text": "Who won?"}\n{"text": "Who lost?"}', TWO),
    "question before query": ("q.csv", "query,question\nSELECT 1,Who won?", ["Who won?"]),
    "an unused list": ("q.json", '[{"question": "Who?", "decomposition": ["a", "b"]}]', ["Who?"]),
}


@pytest.mark.parametrize(("name", "content", "expected"), QUESTIONS.values(), ids=QUESTIONS)
def test_no_question_is_merged_lost_or_made_up(read, name, content, expected):
    assert [row.question_text for row in read(name, content)] == expected


def test_lines_that_quotes_join_in_one_column_are_pointed_out(read, monkeypatch):
    said = []
    monkeypatch.setattr("qdmr_jax.io.tables.logger.warning", lambda *args: said.append(args[-1]))
    assert len(read("q.csv", 'question\n"List them\nName it"\n')) == 1
    assert said == ["lines 2 to 3 are read as one row, since quotes enclose them"]


@pytest.mark.parametrize("name", ["QuestionID", "questionId", "qid", "_id", "Query-ID", "UID"])
def test_ids_have_many_spellings(read, name):
    assert read("q.csv", f"{name},question\nx,Who?\n")[0].question_id == "x"


@pytest.mark.parametrize(
    "ids", ['"id": 1, "question_id": "x"', '"_id": 1, "id": "x"', '"_id": {"$oid": "x"}']
)
def test_the_most_specific_id_wins(read, ids):
    assert read("q.jsonl", f'{{{ids}, "question": "Who?"}}')[0].question_id == "x"


def test_a_loose_name_is_no_question_where_none_is_needed(read):
    assert values(read("p.csv", "text,decomposition\na,b\n", DECOMPOSITION)) == [(None, None, "b")]


def test_named_columns_replace_the_usual_ones(tmp_path):
    (path := tmp_path / "q.csv").write_text("id,question,Ticket No,Body\n1,2,x,Who?\n")
    options = ReadOptions(id_column="ticket no", question_column="Body")
    assert values(Table(path, QUESTION, options).rows()) == [("x", "Who?", None)]
    with pytest.raises(InputError, match="found no column 'key' among 'id', 'question', 'Tick"):
        list(Table(path, QUESTION, ReadOptions(id_column="key")).rows())


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_another_encoding_is_read_when_named(tmp_path, encoding):
    (path := tmp_path / "q.csv").write_text(HEADER + FIRST, encoding)
    assert values(Table(path, QUESTION, ReadOptions(encoding=encoding)).rows()) == EXPECTED[:1]
    with pytest.raises(InputError, match=r"not UTF-8; .*--encoding .*cp1252.*utf-16"):
        list(Table(path, QUESTION, ReadOptions()).rows())


def test_a_wrong_encoding_is_refused(tmp_path):
    (path := tmp_path / "q.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match="line 1: the text is not utf-16"):
        list(Table(path, QUESTION, ReadOptions(encoding="utf-16")).rows())


@pytest.mark.parametrize("name", ["absent.csv", "."])
def test_an_unreadable_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"cannot read {tmp_path}"):
        list(read_rows(tmp_path / name, QUESTION))


@given(
    table=st.lists(st.lists(st.text('a ",;\t\r\n'), min_size=2, max_size=2), max_size=4),
    separator=st.sampled_from(",;\t"),
)
def test_any_standard_csv_reads_as_written(tmp_path_factory, table, separator):
    path = tmp_path_factory.getbasetemp() / "standard.csv"
    # Without this, a cell's lines may look like rows, which other tests cover.
    assume(not any(separator in cell and {*"\r\n"} & {*cell} for row in table for cell in row))
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["notes", "question"], *table])
    rows = read_rows(path, QUESTION, keep_blank=True)
    assert [row.question_text for row in rows] == [
        question if (notes + question).strip() else "" for notes, question in table
    ]


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("id,question\n" + f"1,{'word ' * 100}\n" * 5000)
    tracemalloc.start()
    count = sum(1 for _ in read_rows(path, QUESTION))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 5000
    assert peak < path.stat().st_size / 5


def test_reading_and_writing_import_nothing_heavy():
    code = "import sys; from qdmr_jax.io import output, tables; print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "qdmr_jax.io.tables" in modules
    assert not modules & {
        "numpy",
        "jax",
        "pandas",
        "pyarrow",
        "openpyxl",
        "grain",
        "tensorflow_datasets",
    }


def test_break_dev_reads_as_the_standard_library_reads_it(shared_data):
    path = shared_data / "break/QDMR/dev.csv"
    with path.open(encoding="utf-8", newline="") as file:
        expected = [(row[0], row[1], row[2].strip()) for row in csv.reader(file)][1:]
    assert values(read_rows(path, QUESTION)) == expected


def test_an_accent_saved_apart_from_its_letter_is_joined_to_it(tmp_path):
    (path := tmp_path / "q.csv").write_text(
        "id,question,decomposition\ne\u0301,Who is Zoe\u0308?,return Zoe\u0308\n", "utf-8"
    )
    (row,) = read_rows(path, [])
    assert (row.question_id, row.question_text) == ("e\u0301", "Who is Zoë?")
    assert row.decomposition == "return Zoë"
