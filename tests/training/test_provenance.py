import shutil
import subprocess

import pytest
from training.toy import ToyTask

from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.provenance import code_version
from qdmr_jax.training.workdir import record_run

version_of = code_version.__wrapped__


@pytest.fixture
def package(tmp_path):
    (tmp_path / "package").mkdir()
    (tmp_path / "package" / "__init__.py").write_text("rate = 1\n")
    return tmp_path / "package"


def test_without_git_the_hash_follows_the_source_and_not_its_place(package, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    before = version_of(package)
    assert list(before) == ["source_hash"]
    assert version_of(shutil.copytree(package, tmp_path / "elsewhere")) == before
    (package / "__init__.py").write_text("rate = 2\n")
    assert version_of(package) != before


@pytest.mark.skipif(not shutil.which("git"), reason="there is no git on PATH")
def test_a_commit_is_recorded_only_if_it_holds_the_package(package, tmp_path):
    def git(*arguments):
        options = ["user.name=test", "user.email=test@example.com", "commit.gpgsign=false"]
        command = ["git", *(part for option in options for part in ("-c", option)), *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    git("init", "--quiet")
    git("commit", "--allow-empty", "--message=Start")
    assert "commit" not in version_of(package)
    git("add", ".")
    git("commit", "--message=Add the package")
    assert version_of(package).items() >= {("commit", git("rev-parse", "HEAD")), ("edited", False)}
    (package / "__init__.py").write_text("rate = 2\n")
    assert version_of(package)["edited"]


def test_other_code_may_resume_a_run(calm_toy, tmp_path):
    workdir, task = shutil.copytree(calm_toy, tmp_path / "run"), ToyTask()
    task._description["provenance"]["code"] = {"source_hash": "newer"}
    record_run(workdir, load_config("tiny", {"eval.every": "4"}), task)
    assert "newer" not in (workdir / "model.json").read_text()
