import pytest
from training.toy import train_toy


@pytest.fixture(scope="session")
def calm_toy(tmp_path_factory):
    """A toy run that nothing interrupted."""
    workdir = tmp_path_factory.mktemp("calm")
    train_toy(workdir)
    return workdir
