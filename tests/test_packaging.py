import configparser
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_every_file_of_the_package_goes_into_the_wheel():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    assert setup["options"]["packages"] == "find_namespace:"  # folders of data count too
    patterns = ["*.py", "*.pyc", ".*", *setup["options.package_data"]["*"].split(", ")]
    files = (path for path in (ROOT / "qdmr_jax").rglob("*") if path.is_file())
    assert [path for path in files if not any(map(path.match, patterns))] == []
