import logging

import pytest
from training.toy import train_toy


@pytest.fixture(scope="session")
def calm_toy(tmp_path_factory):
    """A toy run that nothing interrupted."""
    workdir = tmp_path_factory.mktemp("calm")
    train_toy(workdir)
    return workdir


@pytest.fixture(autouse=True)
def _fresh_logger(monkeypatch):
    """Undoes what `main` does to the package's logger, so that caplog hears it."""
    monkeypatch.setattr(logging.getLogger("qdmr_jax"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("qdmr_jax"), "propagate", True)
