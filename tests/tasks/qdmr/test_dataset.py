import concurrent.futures
import hashlib
import http.server
import io
import logging
import os
import socket
import sys
import threading
import zipfile
from pathlib import Path

import pytest
from tensorflow_datasets.core.utils import gcs_utils

from qdmr_jax.errors import InputError
from qdmr_jax.tasks import prepared
from qdmr_jax.tasks.qdmr import archive, dataset
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph

TINY = str(Path(dataset.__file__).parent / "tiny")
HEADER = "question_id,question_text,decomposition\n"
GOATS = "A_1, Which  goats\u2028are Zoë's? ,return goats ;return #1 of  Zoë\n"
EXAMPLE = Example("A_1", "Which goats are Zoë's?", Graph(("goats", "#1 of Zoë")))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and an archive address on loopback where nothing listens."""
    monkeypatch.setenv("QDMR_JAX_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            archive, "ARCHIVE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/break.zip"
        )
        yield tmp_path / "cache" / "datasets"


@pytest.fixture
def server(monkeypatch):
    """Serves a small archive in place of the official one."""
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as file:
        for split in ("train", "dev"):
            file.writestr(f"Break-dataset/QDMR/{split}.csv", HEADER + GOATS)
            file.writestr(f"Break-dataset/QDMR-high-level/{split}.csv", HEADER + "H_1,Hens?,hens")

    class Handler(http.server.BaseHTTPRequestHandler):
        content = zipped.getvalue()
        requests = 0

        def do_GET(self):
            Handler.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(Handler.content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{running.server_port}/break.zip"
        monkeypatch.setattr(archive, "ARCHIVE_URL", url)
        checksum = hashlib.sha256(Handler.content).hexdigest()
        monkeypatch.setattr(archive, "ARCHIVE_SHA256", checksum)
        yield Handler
        running.shutdown()


def write(folder, train=HEADER + GOATS, dev=HEADER + GOATS):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "train.csv").write_text(train, encoding="utf-8")
    (folder / "dev.csv").write_text(dev, encoding="utf-8")
    return str(folder)


@pytest.mark.parametrize("inside", ["", "QDMR", "Break-dataset/QDMR"])
def test_each_layout_loads(tmp_path, inside):
    write(tmp_path / "data" / inside)
    data = load_break("low", str(tmp_path / "data"))
    assert list(data.train) == list(data.dev) == [EXAMPLE]
    assert data.skipped == {"train": 0, "dev": 0}


def test_a_users_own_files_need_no_ids(tmp_path):
    (tmp_path / "train.tsv").write_text("Mine\nQuestion\tDecomposition\nA?\ta\n\nB?\tb\n")
    (tmp_path / "dev.jsonl").write_text('{"question": "C?", "decomposition": "c"}')
    data = load_break("low", str(tmp_path))
    assert [(e.question_id, e.question) for e in [*data.train, *data.dev]] == [
        ("train-1", "A?"),
        ("train-2", "B?"),
        ("dev-1", "C?"),
    ]


def test_the_bundled_examples_load_in_file_order_and_work_with_grain():
    data = load_break("low", TINY)
    assert [int(e.question_id.split("_")[-1]) for e in data.train] == list(range(32))
    assert (len(data.dev), data.skipped) == (8, {"train": 0, "dev": 0})
    assert {len(e.graph.steps) for e in data.train} == {1, 2, 3, 4, 5}
    epochs = data.train.shuffle(seed=0).repeat(2)
    assert {epochs[i] for i in range(32, 64)} == set(data.train)
    assert list(data.train[1:3]) == [data.train[1], data.train[2]]


def test_malformed_rows_are_named_and_counted_also_on_reuse(tmp_path, monkeypatch, caplog):
    # The command line stops this logger from propagating.
    monkeypatch.setattr(prepared.logger, "handlers", [caplog.handler])
    monkeypatch.setattr(prepared.logger, "propagate", False)
    folder = write(tmp_path, HEADER + "A_2,Who?,a ;;b\n" + GOATS + "A_3, ,a\nA_4,Who?,#2 ;b\n")
    for _ in range(2):
        caplog.clear()
        data = load_break("low", folder)
        assert (list(data.train), data.skipped) == ([EXAMPLE], {"train": 3, "dev": 0})
        (warning,) = caplog.messages
        first, _, listing = warning.partition(", and others listed in ")
        assert first == "Skipped 3 train rows: 'A_2' (line 2): step 2 is empty"
        assert Path(listing).read_text().splitlines()[1:] == [
            "'A_3' (line 4): the question is empty",
            "'A_4' (line 5): step 1 refers to #2, which is not an earlier step",
        ]
        monkeypatch.delattr(prepared, "_prepare", raising=False)


def test_the_fingerprint_follows_content_alone(tmp_path):
    before = load_break("low", write(tmp_path / "a"))
    assert load_break("low", write(tmp_path / "b")).fingerprint == before.fingerprint
    stat = (tmp_path / "a/dev.csv").stat()
    folder = write(tmp_path / "a", dev=HEADER + GOATS.replace("goats", "ducks"))
    os.utime(tmp_path / "a/dev.csv", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = load_break("low", folder)
    assert after.fingerprint != before.fingerprint
    assert after.dev[0].graph.steps[0] == "ducks"


def test_a_file_edited_during_preparation_is_not_kept(tmp_path, monkeypatch, cache):
    real = prepared.read_rows

    def edit_then_read(path, required):
        path.write_text(HEADER + "B_1,Hens?,hens\n")
        return real(path, required)

    monkeypatch.setattr(prepared, "read_rows", edit_then_read)
    with pytest.raises(InputError, match="changed while being read"):
        load_break("low", write(tmp_path))
    assert not list(cache.rglob("*array_record*"))


@pytest.mark.parametrize(
    "pattern", ["*train.array_record*", "dataset_info.json", "low/*/metadata.json"]
)
def test_damaged_prepared_data_is_rebuilt(cache, pattern):
    expected = list(load_break("low", TINY).train)
    (file,) = cache.rglob(pattern)
    file.write_bytes(file.read_bytes()[:40])
    assert list(load_break("low", TINY).train) == expected


def test_what_a_killed_process_left_is_discarded(cache):
    expected = list(load_break("low", TINY).train)
    (folder,) = (path for path in cache.iterdir() if path.is_dir())
    next(folder.rglob("*train.array_record*")).unlink()
    folder.rename(f"{folder}.partial")
    assert list(load_break("low", TINY).train) == expected
    assert not list(cache.glob("*.partial"))


def test_loads_that_start_together_download_and_prepare_once(server, monkeypatch):
    calls, real = [], prepared._prepare
    monkeypatch.setattr(prepared, "_prepare", lambda *args: calls.append(real(*args)))
    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        loads = list(pool.map(load_break, ["low"] * 3, [None] * 3))
    assert [list(data.train) for data in loads] == [[EXAMPLE]] * 3
    assert (server.requests, len(calls)) == (1, 1)


def test_tfds_is_silent_and_needs_neither_gcs_nor_tensorflow(capfd, caplog, monkeypatch):
    probes = []
    monkeypatch.setattr(gcs_utils, "exists", probes.append)
    with caplog.at_level(logging.INFO, "absl"):
        load_break("low", TINY)
    assert (*capfd.readouterr(), caplog.messages, probes) == ("", "", [], [])
    assert "tensorflow" not in sys.modules


def test_one_download_serves_both_levels(server):
    assert list(load_break("low", None).train) == [EXAMPLE]
    assert list(load_break("high", None).dev) == [Example("H_1", "Hens?", Graph(("hens",)))]
    assert server.requests == 1


def test_a_wrong_download_is_refused_and_not_kept(server):
    whole, server.content = server.content, server.content[:-1]
    with pytest.raises(InputError, match=r"wrong checksum.*--config\.data\.dir"):
        load_break("low", None)
    server.content = whole
    assert list(load_break("low", None).train) == [EXAMPLE]


def test_offline_the_error_names_the_flag():
    with pytest.raises(InputError, match=r"^cannot download .*--config\.data\.dir$"):
        load_break("low", None)


@pytest.mark.parametrize(
    ("level", "folder", "message"),
    [
        ("middle", "QDMR", "choose low or high"),
        ("low", "absent", "is not a folder"),
        ("high", "", "neither train.csv nor QDMR-high-level/train.csv"),
        ("high", "QDMR", "not BREAK's high level"),
        ("low", "no_dev", "has no dev.csv"),
        ("low", "twice", "both dev.csv and dev.tsv"),
        ("low", "unlabelled", r"dev\.csv has no usable row, starting with 'A_1'"),
        ("low", "ambiguous", r"train\.csv: line 2: 4 cells"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, level, folder, message):
    for name in ("QDMR", "no_dev", "twice"):
        write(tmp_path / name)
    (tmp_path / "no_dev/dev.csv").unlink()
    (tmp_path / "twice/dev.tsv").touch()
    write(tmp_path / "unlabelled", dev=HEADER + "A_1,Who?,\n")
    write(tmp_path / "ambiguous", train=HEADER + "A_1,So, who?,a\n")
    with pytest.raises(InputError, match=message):
        load_break(level, str(tmp_path / folder))


def test_every_row_of_break_dev_is_kept_or_counted(shared_data, tmp_path):
    folder = write(tmp_path, dev=(shared_data / "break/QDMR/dev.csv").read_text(encoding="utf-8"))
    data = load_break("low", folder)
    assert (len(data.dev), data.skipped["dev"]) == (7756, 4)
    assert (data.dev[0].question_id, data.dev[0].source) == ("ATIS_dev_0", "ATIS")


def test_the_files_names_may_be_in_any_case(tmp_path):
    for name in ("Train.CSV", "DEV.csv"):
        (tmp_path / name).write_text("question,decomposition\nWhich goats?,return goats\n")
    assert [str(example.graph) for example in load_break("low", tmp_path).train] == ["return goats"]
