import csv
import io
import os
import subprocess
import sys

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import CsvWriter, atomic_text
from qdmr_jax.io.tables import read_rows


def test_the_file_appears_only_when_whole(tmp_path):
    path = tmp_path / "out.csv"
    with atomic_text(path) as file:
        print("Zoë", file=file, flush=True)
        assert not list(tmp_path.iterdir())  # so a kill leaves nothing
    assert path.read_bytes() == "Zoë\n".encode()
    assert list(tmp_path.iterdir()) == [path]


def test_an_interruption_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_text(path) as file:
        print("new", file=file, flush=True)
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_replacing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(mode=0o600)
    link.symlink_to(real)
    with atomic_text(link) as file:
        file.write("new")
    assert link.is_symlink()
    assert real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent/out.csv", "there is no folder"), (".", "is a folder"), ("new/", "is a folder")],
)
def test_a_bad_target_is_refused_before_any_work(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause), atomic_text(f"{tmp_path}/{name}"):
        pytest.fail("the block ran")


def test_a_pipe_is_written_directly(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_text(pipe) as file:
            file.write("text")
        assert reader.read() == b"text"


def test_standard_output_redirected_to_a_file_is_appended_to(tmp_path):
    log = tmp_path / "log"
    log.write_text("before ")
    code = (
        "from qdmr_jax.io.output import atomic_text\n"
        "with atomic_text('/dev/stdout') as file: file.write('after')"
    )
    with log.open("a") as stdout:
        subprocess.run([sys.executable, "-c", code], stdout=stdout, check=True)
    assert log.read_text() == "before after"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\tx", "\rx", "'=1"])
def test_formulas_become_text_and_numbers_stay_numbers(text):
    file = io.StringIO(newline="")
    row = {"text": text, "log_prob": -1.5, "error": None, "plain": "'tis a-b", "unlisted": 1}
    CsvWriter(file, ["text", "log_prob", "error", "plain"]).write(row)
    file.seek(0)
    assert list(csv.reader(file)) == [
        ["text", "log_prob", "error", "plain"],
        [f"'{text}", "-1.5", "", "'tis a-b"],
    ]


TEXTS = st.text("a'=-@ \t\r\n\",;\0\u2028é") | st.text()


@given(st.lists(st.tuples(TEXTS.map(str.strip), TEXTS), max_size=4))
def test_what_is_written_reads_back(tmp_path_factory, pairs):
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    # A cell whose lines look like rows is refused as ambiguous; test_tables.py has such cases.
    assume(not any("," in text and {*"\r\n"} & {*text} for pair in pairs for text in pair))
    with atomic_text(path) as file:
        writer = CsvWriter(file, ["question_id", "question_text", "decomposition"])
        for key, text in pairs:
            writer.write({"question_id": key, "question_text": text, "decomposition": "return"})
    rows = read_rows(path, ["question_id"])
    assert [(row.question_id, row.question_text) for row in rows] == pairs
