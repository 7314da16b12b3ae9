import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    """Keeps tests out of the user's cache. Set QDMR_JAX_CACHE to reuse compiled programs."""
    os.environ.setdefault("QDMR_JAX_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def tiny_workdir(tmp_path_factory):
    """A finished run of the tiny config, which knows its training examples by heart."""
    from qdmr_jax.cli.main import main

    workdir = tmp_path_factory.mktemp("tiny")
    assert main(["train", "--config=tiny", f"--workdir={workdir}"]) == 0
    return workdir


@pytest.fixture(scope="session")
def tiny_parser(tiny_workdir):
    from qdmr_jax import Parser

    return Parser.load(tiny_workdir, precision="float32")
