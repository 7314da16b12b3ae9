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
    from qdmr_jax.errors import InputError
    from qdmr_jax.models.pretrained import Backbone

    backbone = Backbone("facebook/bart-base", "aadd2ab0ae0c8268c7c9693540e9904811f36177")
    try:
        backbone.file("model.safetensors")
    except InputError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
    return backbone
