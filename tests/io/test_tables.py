import csv
import io
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import Row, read_rows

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
        ("q.csv", "Title\nid,text\n1,a\n", r"line 2: found no question_text \(or question\)"),
        ("q.csv", "Who won?\n", "line 1: found no header"),
        ("q.csv", "", "line 1: found no header"),
        ("q.csv", "question\na\nZoë\n".encode("cp1252"), "line 3: .* not UTF-8"),
        ("q.txt", "Who?\n".encode("utf-16"), "line 1: .* not UTF-8"),
        ("q.txt", "Who?\n".encode("utf-16-le"), "line 1: .* not UTF-8"),
        ("-", b"a\n" * 9000 + b"\xe9\n", "standard input: line 9001: .* not UTF-8"),
        ("q.jsonl", '{"question": "a"}\n{"question": "b\n', "line 2: invalid JSON"),
        ("q.jsonl", "[" * 100_000, "line 1: invalid JSON"),
        ("q.jsonl", '[{"question": "a"}]\n', "line 1: not a JSON object"),
        ("q.jsonl", '{"question": "a"}\n{"id": 2}\n', "line 2: found no question_text"),
        ("q.jsonl", '{"question": "a", "question": "b"}\n', "line 1: .* both"),
        ("q.jsonl", '{"question": ["a"]}\n', "line 1: 'question' is not text"),
        ("q.jsonl", '{"question": "\\ud800"}\n', "line 1: 'question' is not text"),
        ("q.xlsx", "", "q.xlsx: unknown file type"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_an_ambiguous_file_is_refused_with_cause_and_line(read, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        read(name, content)
    assert len(str(error.value).splitlines()) == 1


def test_plain_text_has_no_decompositions(read):
    with pytest.raises(InputError, match="use a table with decomposition"):
        read("p.txt", "return cubes\n", DECOMPOSITION)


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
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["notes", "question"], *table])
    rows = read_rows(path, QUESTION, keep_blank=True)
    assert [row.question_text for row in rows] == [question for _, question in table]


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
    assert not modules & {"numpy", "jax", "pandas", "grain", "tensorflow_datasets"}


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
