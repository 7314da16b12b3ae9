"""Stored programs. A new `StoredProgram` stands for another process."""

import collections
import dataclasses
import functools
import os
import threading

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.layers import backend, executables, kv_cache, params, program_keys, program_store
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.models.transition import equations, programs
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.incremental import IncrementalDecider

ONES = np.ones((2, 2), np.float32)
NETWORK = IncrementalDecider(ModelConfig(BartConfig(8, 8, 1, 1, 2, 2, 8, 8)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("QDMR_JAX_CACHE", str(tmp_path))
    jaxs_own = jax.config.values["jax_compilation_cache_dir"]  # a command may have set it
    use_jaxs_cache(None)
    yield tmp_path / "programs"
    use_jaxs_cache(jaxs_own)


def use_jaxs_cache(folder):
    jax.config.update("jax_compilation_cache_dir", folder)
    compilation_cache.reset_cache()


@pytest.fixture
def work(monkeypatch):
    """Counts the programs that are lowered, and those that are compiled."""
    counts = collections.Counter()

    def count(owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            counts[name] += 1
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    count(jax.stages.Lowered, "as_text")
    count(jax.stages.Lowered, "compile")
    return counts


def merge(dtype="float32", values=ONES):
    """One of the package's own programs, with nothing in memory."""
    return StoredProgram(params._merged, static=1)(dtype, values, values, values)


def test_a_later_process_neither_traces_nor_compiles(work):
    assert merge().tolist() == merge().tolist() == [[3, 3], [3, 3]]
    assert work == {"as_text": 1, "compile": 1}


def test_static_arguments_and_shapes_have_their_own_programs():
    assert (merge().dtype, merge("bfloat16").dtype) == ("float32", "bfloat16")
    assert merge(values=np.ones((3, 3), np.float32)).tolist() == [[4] * 3] * 3


def test_other_code_is_traced_each_time_but_compiled_once(work):
    def run(factor):
        return StoredProgram(lambda x: x * factor, static=0)(ONES)[0, 0]

    assert [run(2), run(3), run(2)] == [2, 3, 2]
    assert work == {"as_text": 3, "compile": 2}


def test_programs_that_read_different_arguments_are_told_apart():
    assert StoredProgram(lambda x, y: -x, static=0)(ONES, 2 * ONES)[0, 0] == -1
    assert StoredProgram(lambda x, y: -y, static=0)(ONES, 2 * ONES)[0, 0] == -2


def test_clearing_jaxs_caches_makes_an_edit_count():
    factor = [2]
    program = StoredProgram(lambda x: x * factor[0], static=0)
    assert program(ONES)[0, 0] == program(ONES)[0, 0] == 2 and len(program.executables) == 1
    factor[0] = 3
    jax.clear_caches()
    assert program(ONES)[0, 0] == 3


def test_a_program_that_calls_python_is_not_stored(folder):
    heard = []
    StoredProgram(lambda x: jax.debug.callback(heard.append, x), static=0)(ONES)
    jax.effects_barrier()
    assert len(heard) == 1 and not folder.exists()


def test_the_search_has_a_shortcut_until_its_code_is_patched(monkeypatch):
    def code():
        return program_keys.code(programs._search, (NETWORK,))

    plain = code()
    assert plain and code() == plain
    for owner, name, value in [(kv_cache, "BLOCK", 4), (equations, "pool", equations.summed_loss)]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, value)
            assert code() not in (plain, None)
    for owner, name in [(equations, "pool"), (IncrementalDecider, "step")]:
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, functools.wraps(getattr(owner, name))(lambda: None))
            assert code() is None


def test_a_class_from_outside_the_package_has_no_shortcut():
    class Network(IncrementalDecider):
        pass

    @dataclasses.dataclass(frozen=True)
    class Config(ModelConfig):
        pass

    for network in (Network(NETWORK.config), IncrementalDecider(Config(NETWORK.config.bart))):
        assert program_keys.code(programs._search, (network,)) is None


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(program_keys, "SOURCE", "edited"),
        lambda patch: patch.setattr("flax.__version__", "0"),
        lambda patch: patch.setattr(backend, "_replacements", [backend.ACCELERATOR]),
        lambda patch: patch.setenv("XLA_FLAGS", os.environ.get("XLA_FLAGS", "") + " "),
    ],
    ids=["source", "library", "backend", "flags"],
)
def test_what_could_change_a_program_ends_its_shortcut(change, monkeypatch, work):
    merge()
    change(monkeypatch)
    merge()
    assert work["as_text"] == 2


def test_another_processor_has_its_own_programs(monkeypatch):
    here = program_keys.environment(jax.devices()[0])
    monkeypatch.setattr(backend, "processor", lambda: "another")
    assert program_keys.environment(jax.devices()[0]) != here


def test_beside_jaxs_own_cache_nothing_is_stored_twice(folder, tmp_path):
    use_jaxs_cache(str(tmp_path / "jax"))
    assert merge()[0, 0] == 3 and not folder.exists()


def test_jaxs_settings_end_a_shortcut(work):
    merge()
    with jax.default_matmul_precision("bfloat16"):
        merge()
    assert work["as_text"] == 2


def test_an_edit_to_any_file_changes_the_sources_digest(tmp_path):
    (file := tmp_path / "layers" / "dense.py").parent.mkdir()
    file.write_text("a = 1")
    before = program_keys.source_digest(tmp_path)
    file.write_text("a = 2")
    assert program_keys.source_digest(tmp_path) != before


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda whole: whole[:-9], lambda whole: whole[:-9] + bytes(9)]
)
def test_a_damaged_entry_is_replaced(folder, damage, work, capfd):
    merge()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert merge()[0, 0] == merge()[0, 0] == 3
    assert work["compile"] == 2 and capfd.readouterr().err == ""


def test_a_folder_that_cannot_be_made_is_harmless(folder, capfd):
    folder.write_text("a file is in the way")
    assert merge()[0, 0] == 3 and capfd.readouterr().err == ""


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(program_store, "MAX_BYTES", 300)
    for age, key in enumerate("ab"):
        program_store.write(key, bytes(100))
        os.utime(folder / key, (age, age))
    program_store.read("a")
    program_store.write("c", bytes(100))
    assert sorted(path.name for path in folder.iterdir()) == ["a", "c"]


def test_a_job_loads_its_last_programs_before_it_asks_for_them(monkeypatch):
    with executables.loading_ahead("job"):
        merge()
    loaders, has_begun, original = [], threading.Event(), executables._deserialized

    def noted(*arguments):
        loaders.append(threading.current_thread())
        has_begun.set()
        return original(*arguments)

    monkeypatch.setattr(executables, "_deserialized", noted)
    with executables.loading_ahead("another job"):
        pass
    with executables.loading_ahead("job"):
        assert has_begun.wait(60)
        assert merge().tolist() == [[3, 3], [3, 3]]
    assert len(loaders) == 1 and loaders[0] is not threading.current_thread()


def test_a_job_that_needs_other_programs_than_last_time_gets_them():
    for size in (2, 3, 2):
        with executables.loading_ahead("job"):
            assert merge(values=np.ones((size, size), np.float32))[0, 0] == size + 1
