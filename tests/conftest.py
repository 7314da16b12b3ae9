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
