import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.heavy
def test_the_reduced_check_runs_to_its_end_without_grain_or_tfds(tmp_path):
    for name in ("grain", "tensorflow_datasets", "array_record"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('a stock GPU image lacks it')")
    command = ["make", "-s", "gpu-check", "ARGS=--reduced", f"PYTHON={sys.executable}", "VENV=none"]
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    lines = run.stdout.splitlines()
    assert sum(line.startswith("ok") for line in lines) == 4
    rows = [line.split(" | ") for line in lines if "/s" in line]
    assert [row[0] for row in rows] == ["| train", "| greedy", "| fast", "| paper"]
    if importlib.util.find_spec("torch"):
        assert all(float(row[2].split()[0]) > 0 for row in rows)


@pytest.mark.parametrize(
    ("change", "failed"),
    [
        ({}, 0),
        ({"graphs": ["return goats"]}, 1),
        *(
            ({"log_probs": [scores]}, 1)
            for scores in ([-1, -5.01], [-1], [-1, float("nan")], [None])
        ),
    ],
)
def test_a_difference_from_the_cpu_fails_the_check(change, failed, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import gpu_check

    setup = gpu_check.Setup(None, 1, "", None, None, is_reduced=True)
    found = {"graphs": [setup.rows("train")[0][1]], "log_probs": [[-1, -5]]}
    ours = {"compile_all": {"loss": 9}, "train": {"loss": 1}, "parity": found}
    assert list(gpu_check.checks(setup, ours, found | change).values()).count(False) == failed
