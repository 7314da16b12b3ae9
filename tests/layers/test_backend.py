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
