import dataclasses
import importlib.metadata
import logging
import os
import random
import re
from pathlib import Path

import filelock
import pytest
from hypothesis import settings

# The tests' models are tiny, so compiling them takes far longer than running them.
_QUICK_COMPILATION = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
if importlib.metadata.version("jaxlib").startswith("0.10."):  # XLA aborts on a flag that it lacks
    _QUICK_COMPILATION += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", _QUICK_COMPILATION)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # before `-m` reads the marks
def pytest_collection_modifyitems(items):
    for item in items:
        if {"trained", "bart_base", "shared_data", "chromium"} & set(item.fixturenames):
            item.add_marker("heavy")


@pytest.fixture(scope="session")
def shared_data():
    """The folder that holds break/ and metrics/."""
    folder = os.environ.get("QDMR_JAX_DATA")
    if not folder:
        pytest.skip("QDMR_JAX_DATA does not name the data folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def bart_base():
    """The real backbone, from the Hub or its local cache."""
    from qdmr_jax.backbones.pretrained import Backbone
    from qdmr_jax.errors import InputError

    backbone = Backbone("facebook/bart-base", "aadd2ab0ae0c8268c7c9693540e9904811f36177")
    try:
        backbone.file("model.safetensors")
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return backbone


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A Hub on loopback, in place of the real one."""
    from mock_hub import serving

    with serving(monkeypatch, tmp_path / "hub-cache") as mock:
        yield mock


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    """One folder for all of this run's workers."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def _private_cache(common_folder):
    """Keeps tests out of the user's cache. Set QDMR_JAX_CACHE to reuse compiled programs."""
    os.environ.setdefault("QDMR_JAX_CACHE", str(common_folder / "cache"))


@pytest.fixture(scope="session")
def trained(common_folder):
    """The finished workdir of a config, trained once for all workers. Copy it to change it."""
    from qdmr_jax.cli.main import main

    def workdir_of(spec):
        workdir = common_folder / "trained" / re.sub(r"\W", "-", spec)
        with filelock.FileLock(f"{workdir}.lock"):
            if not (done := Path(f"{workdir}.done")).exists():
                assert main(["train", f"--config={spec}", f"--workdir={workdir}"]) == 0
                done.touch()
        return workdir

    return workdir_of


@pytest.fixture(scope="session")
def tiny_workdir(trained):
    """A finished run of the tiny config, which knows its training examples by heart."""
    return trained("tiny")


@pytest.fixture(scope="session")
def tiny_parser(tiny_workdir):
    from qdmr_jax import Parser

    return Parser.load(tiny_workdir, precision="float32")


@pytest.fixture(scope="session")
def jumbled_questions():
    """The tiny model has seen nothing like these, so its first choices often lead it astray.

    Which ones do depends on the processor that trained it, so they are many and unalike.
    """
    from qdmr_jax.tasks.qdmr.task import TINY_DATA

    words = re.findall(r"[A-Za-z]+", (TINY_DATA / "train.csv").read_text().partition("\n")[2])
    draw = random.Random(0)
    return [" ".join(draw.sample(words, draw.randint(3, 9))) for _ in range(120)]


@pytest.fixture
def small_accelerator():
    """The accelerator's path, with batches that a CPU gets through quickly."""
    from qdmr_jax.layers.backend import ACCELERATOR

    sizes = {"questions": 16, "slots": 8192, "chunk": 80, "greedy_chunk": 16, "lockstep_rows": 16}
    return dataclasses.replace(ACCELERATOR, **sizes)


@pytest.fixture(params=["cpu", "accelerator"])
def each_backend(request, small_accelerator):
    """Runs the test on each path. A parser that was loaded outside it must not be used."""
    from qdmr_jax.layers import backend

    with backend.using(backend.CPU if request.param == "cpu" else small_accelerator):
        yield


@pytest.fixture(autouse=True)
def _fresh_logger(monkeypatch):
    """Undoes what `main` does to the package's logger, so that caplog hears it."""
    monkeypatch.setattr(logging.getLogger("qdmr_jax"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("qdmr_jax"), "propagate", True)
