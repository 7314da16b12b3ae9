import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from qdmr_jax.layers import backend
from qdmr_jax.layers.matmul import operand_type


@pytest.mark.parametrize(
    ("capabilities", "dtype"),
    [
        (["7.0"], "float32"),
        (["7.5"], "float32"),
        (["8.0"], "bfloat16"),
        (["12.0"], "bfloat16"),
        (["9.0", "7.5"], "float32"),
        (["gfx942"], "bfloat16"),
    ],
)
def test_auto_is_bfloat16_only_on_gpus_that_have_it(monkeypatch, capabilities, dtype):
    devices = [SimpleNamespace(platform="gpu", compute_capability=one) for one in capabilities]
    monkeypatch.setattr("jax.local_devices", lambda: devices)
    assert operand_type("auto") == dtype


@pytest.mark.parametrize(("flags", "expected"), [("avx2 avx512_bf16", True), ("avx2 f16c", False)])
def test_a_cpu_has_bfloat16_if_it_lists_it(monkeypatch, flags, expected):
    monkeypatch.setattr(backend, "processor", lambda: f"flags : {flags}")
    assert backend.has_bfloat16(SimpleNamespace(platform="cpu")) == expected


def test_no_other_code_asks_for_the_back_end_or_has_a_barrier():
    package = Path(backend.__file__).parents[1]
    tricks = re.compile(r"default_backend|optimization_barrier|\.is_plain")
    knowing = {path.parent for path in package.rglob("*.py") if tricks.search(path.read_text())}
    assert knowing == {package / "layers"}


def test_only_a_long_running_program_waits_for_triton_kernels(monkeypatch):
    monkeypatch.setattr("jax.default_backend", lambda: "gpu")
    assert backend.compiler_options() == {"xla_gpu_enable_triton_gemm": False}
    assert backend.compiler_options(runs_long=True) == {"xla_gpu_enable_triton_gemm": True}
