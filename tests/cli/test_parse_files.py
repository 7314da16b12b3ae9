"""The parse command's input and output, with a fake parser."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import fake_parser
import pytest
from fake_parser import FakeParser

import qdmr_jax
from qdmr_jax.cli.main import main
from qdmr_jax.io.resumable import PartialOutput
from qdmr_jax.io.tables import read_rows

QUESTIONS = ["Who won?", "", 'Is "Łódź", then, big?', "Who lost?", "Why?"]
TABLE = 'qid,question\na,Who won?\nb,\nc,"Is ""Łódź"", then, big?"\nd,Who lost?\ne,Why?\n'
COMMAND = [sys.executable, fake_parser.__file__, "parse"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(vars(qdmr_jax), "Parser", FakeParser)
    Path("in.csv").write_text(TABLE, "utf-8")


@pytest.fixture
def parse(capsys, monkeypatch):
    def run(arguments, stdin="", interrupt_at=None):
        monkeypatch.setattr(FakeParser, "interrupt_at", interrupt_at)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        return main(["parse", *arguments.split()]), *capsys.readouterr()

    return run


def ids_in(printed):
    return [json.loads(line)["question_id"] for line in printed.splitlines()]


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "ndjson", "csv.gz", "json.gz"])
def test_what_is_written_reads_back(parse, suffix):
    assert parse(f"--input in.csv --output out.{suffix}")[:2] == (1, "")
    rows = read_rows(f"out.{suffix}", ["question_text"])
    assert [(row.question_id, row.question_text) for row in rows] == [
        *zip("abcde", QUESTIONS, strict=True)
    ]
    assert files() == ["in.csv", f"out.{suffix}"]


def test_a_text_file_has_a_decomposition_a_line(parse):
    parse("--input in.csv --output out.txt")
    assert Path("out.txt").read_text("utf-8").splitlines()[:2] == ["return Who won?", "return"]


def test_no_questions_give_an_empty_table_or_array(parse):
    assert parse("--input - --output out.json")[0] == 0
    assert json.loads(Path("out.json").read_text()) == []
    header = "question_id,question_text,decomposition,log_prob,confidence,error,omitted"
    assert parse("--input - --output -")[1].split() == [header]


def test_words_reach_the_parser_and_omitted_words_come_last(parse):
    Path("words.txt").write_text("\ufeffcreated_at\n\n New York \n", "utf-8")
    _, row = csv.reader(parse("Who? --words words.txt --output -")[1].splitlines())
    assert row == ["1", "Who?", "return Who?", "-1.0", "0.5", "", "created_at New York"]


def test_a_csv_row_gives_back_its_omitted_words(parse):
    Path("words.txt").write_text("not\n1,000\n")
    (row,) = csv.DictReader(parse("Who? --words words.txt --output -")[1].splitlines())
    assert qdmr_jax.Decomposition.from_dict(row).omitted == ("not", "1,000")


def test_flags_name_the_columns_and_the_encoding(parse):
    Path("in.csv").write_text("id,Ticket,Body\n1,x,Who is Zoë?\n", "cp1252")
    flags = "--id-column ticket --question-column body --encoding cp1252"
    _, out, err = parse(f"--input in.csv --json {flags}")
    assert (ids_in(out), json.loads(out)["question_text"]) == (["x"], "Who is Zoë?")
    assert "questions from 'Body', and ids from 'Ticket'" in err


@pytest.mark.parametrize(
    ("table", "source", "ids"),
    [
        ("id,question\n,a\n1,b\n,c\nrow-3,d\n", "in.csv", ["row-1", "1", "row-3+", "row-3"]),
        ("id,question\n,a\n1,b\n", "-", ["row-1", "1"]),
        ("id,question\n,a\n,b\n", "in.csv", ["1", "2"]),
        ("a\nb\nc\n", "-", ["1", "2", "3"]),
    ],
)
def test_a_made_up_id_is_never_another_rows(parse, table, source, ids):
    Path("in.csv").write_text(table)
    assert ids_in(parse(f"--input {source} --json", stdin=table)[1]) == ids


@pytest.mark.parametrize("count", [2, 7])
def test_shards_join_to_the_whole(parse, count):
    Path("in.txt").write_text("a\nb\nc\nd\ne\n")
    parts = [parse(f"--input in.txt --json --shard {i + 1}/{count}")[1] for i in range(count)]
    assert "".join(parts) == parse("--input in.txt --json")[1]
    assert max(len(part.splitlines()) for part in parts) == -(-5 // count)


@pytest.mark.parametrize("source", ["in.csv", "-"])
@pytest.mark.parametrize("suffix", ["csv", "json", "jsonl.gz"])
def test_a_resumed_run_equals_a_calm_one(parse, source, suffix):
    parse(f"--input {source} --output calm.{suffix}", TABLE)
    command, output = f"--input {source} --output out.{suffix} --resume", Path(f"out.{suffix}")
    output.write_text("old")
    status, _, err = parse(command, TABLE, interrupt_at="Why?")
    assert (status, output.read_text()) == (130, "old")
    assert "after 4 rows" in err and "--resume" in err.splitlines()[-1]
    with Path(f"{output}.partial/rows.{suffix}").open("a") as rows:
        rows.write("half a row")
    # The first question is not parsed again, and the second's refusal still sets the status.
    assert parse(command, TABLE, interrupt_at="Who won?")[0] == 1
    assert output.read_bytes() == Path(f"calm.{suffix}").read_bytes()
    assert files() == [f"calm.{suffix}", "in.csv", output.name]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("--input other.csv", "another input"),
        ("--input -", "another input"),
        ("--model other", "another model"),
        ("--search greedy", "another search"),
        ("--shard 1/2", "another --shard"),
        ("--words other.csv", "another --words"),
    ],
)
def test_resuming_another_job_is_refused_and_loses_nothing(parse, change, cause):
    Path("other.csv").write_text(TABLE + "f,How?\n", "utf-8")
    command = "--input in.csv --output out.csv --resume"
    parse(command, interrupt_at="Why?")
    status, _, err = parse(f"{command} {change}", stdin=TABLE.replace("won", "left"))
    assert status == 2 and cause in err
    assert parse(command, interrupt_at="Who won?")[0] == 1


def test_without_resume_a_run_starts_over_and_says_so(parse):
    parse("--input in.csv --output out.txt", interrupt_at="Why?")
    assert "--resume would keep the 4 rows" in parse("How? --output out.txt")[2]
    assert Path("out.txt").read_text() == "return How?\n"
    assert files() == ["in.csv", "out.txt"]


def test_an_interruption_before_any_row_leaves_nothing(parse):
    assert parse("--input in.csv --output out.csv", interrupt_at="Who won?")[0] == 130
    assert files() == ["in.csv"]


def test_two_runs_cannot_share_an_output(parse):
    with PartialOutput(Path("out.csv").resolve()).held():
        status, _, err = parse("Who? --output out.csv")
    assert status == 2 and "another run is writing" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "either questions or --input"),
        ("in.csv", "write --input in.csv"),
        ("absent.jsonl.gz", "write --input absent.jsonl.gz"),
        ("--input missing.csv --output out.csv", "missing.csv"),
        ("--input in.csv --output in.csv", "would replace the input"),
        ("--input in.csv --id-column key", "found no column 'key'"),
        ("--input in.csv --encoding ansi-ish", "'ansi-ish' is unknown"),
        ("--input in.csv --shard 0/2", "I from 1 to N"),
        ("--input - --shard 1/2", "give a file"),
        ("goats --resume", "give --output FILE"),
        ("goats --id-column id", "give --input FILE"),
        ("goats --words absent.txt", "cannot read absent.txt"),
        ("goats --output out.xlsx", ".csv or .jsonl"),
        ("goats --output out.csv --json", "does not go with"),
        ("goats --beams 5", "two numbers"),
        ("goats --colour", "--colour"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(parse, arguments, cause):
    status, out, err = parse(arguments)
    assert (status, out, files()) == (2, "", ["in.csv"])
    assert cause in err and len(err.splitlines()) == 1


def test_the_shell_cannot_make_the_input_the_output(monkeypatch):
    with Path("in.csv").open() as stdin, Path("in.csv").open("a") as stdout:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["parse", "--input=-", "--output=in.csv"]) == 2
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stdout)
            assert main(["parse", "--input=in.csv"]) == 2
    assert Path("in.csv").read_text("utf-8") == TABLE


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], rb"\u0141" + b"\xf3d"),
        (["--json"], rb"\u0141\u00f3d"),
        (["--output=-"], "Łód".encode()),
    ],
)
def test_a_narrow_standard_output_takes_any_text(flags, expected, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    assert main(["parse", "Where is Łódź?", *flags]) == 0
    assert expected in printed.getvalue()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
def test_an_open_pipe_is_answered_and_can_be_stopped():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "--input=-", "--json"], text=True, **pipes) as process:
        for place, question in enumerate(["Who won?", "Who lost?"], start=1):
            print(question, file=process.stdin, flush=True)
            assert ids_in(process.stdout.readline()) == [str(place)]
        process.send_signal(signal.SIGTERM)
        assert (process.wait(), process.stderr.read()) == (143, "")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_killed_run_keeps_its_rows(parse, stop):
    pipes = dict.fromkeys(["stdin", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "--input=-", "--output=out.csv"], **pipes) as process:
        process.stdin.write("".join(TABLE.splitlines(keepends=True)[:3]).encode())
        process.stdin.flush()
        assert b"Refused question 'b'" in process.stderr.readline()  # logged after its window
        process.send_signal(getattr(signal, stop))
        assert (b"--resume" in process.stderr.read()) == (stop == "SIGTERM")
    parse("--input in.csv --output out.csv --resume", interrupt_at="Who won?")
    assert [row.question_id for row in read_rows("out.csv", [])] == list("abcde")
