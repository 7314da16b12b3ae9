"""What differs between a CPU and an accelerator. No other code asks which one it has."""

import contextlib
import dataclasses
import functools
import os
import platform
from collections.abc import Iterator
from pathlib import Path

import jax


@dataclasses.dataclass(frozen=True)
class Backend:
    # A CPU is bound by arithmetic, and loops that skip padding pay. An accelerator is bound by
    # kernel launches, so its path is plain: whole batches, dense products and no barrier.
    is_plain: bool
    questions: int  # in a batch of the nested search
    slots: int  # hypotheses that such a batch can score in all
    output_tokens: int  # distinct ones that such a batch usually stays within
    chunk: int  # hypotheses that are scored at once
    greedy_chunk: int  # a greedy search would often leave a CPU's chunk half empty
    chunks: int  # in a round of the search, at most; with one, it has no inner loop
    lockstep_rows: int  # hypotheses of a search that runs until its longest sequence ends
    light_parts: int  # a light model takes this part of a batch, whose cache would outweigh it
    token_pairs: int  # that a model which scores every pair of tokens takes at once

    def lockstep_questions(self, beams: int) -> int:
        return max(4, self.lockstep_rows // beams)


CPU = Backend(
    is_plain=False,
    questions=96,
    slots=14336,
    output_tokens=4096,
    chunk=64,
    greedy_chunk=32,
    chunks=4,
    lockstep_rows=16,
    light_parts=2,
    token_pairs=8 * 48**2,
)
ACCELERATOR = Backend(
    is_plain=True,
    questions=768,
    slots=65536,
    output_tokens=8192,
    chunk=1024,
    greedy_chunk=768,
    chunks=1,
    lockstep_rows=1024,
    light_parts=1,
    token_pairs=128 * 48**2,
)

_replacements: list[Backend] = []


def current() -> Backend:
    if _replacements:
        return _replacements[-1]
    return CPU if is_host() else ACCELERATOR


@contextlib.contextmanager
def using(backend: Backend) -> Iterator[None]:
    """For tests and benchmarks: takes this path on any device, in all threads of the process."""
    forget_traces = jax.clear_caches if backend != current() else lambda: None
    _replacements.append(backend)
    forget_traces()
    try:
        yield
    finally:
        _replacements.pop()
        forget_traces()


def is_host() -> bool:
    """Whether the device really is the CPU, whichever path is taken."""
    return jax.default_backend() == "cpu"


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def prefers_padding() -> bool:
    """Whether a padded batch costs less than compiling for another shape."""
    return current().is_plain


def searches_at_once() -> int:
    """On one device. Half of a CPU's search is in steps too short to share among its cores."""
    return 1 if current().is_plain else min(cores(), 4)


def compiler_options(on_one_core: bool = False, runs_long: bool = False) -> dict[str, str | int]:
    if not is_host():
        # On an H100, Triton's products make a training step a quarter quicker, and its compilation
        # nearly twice as long.
        return {"xla_gpu_enable_triton_gemm": runs_long} if jax.default_backend() == "gpu" else {}
    serial: dict[str, str | int] = {
        "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
        "xla_cpu_enable_concurrency_optimized_scheduler": False,
        "xla_cpu_parallel_codegen_split_count": 1,  # compiling is the small parser's peak memory
    }
    return (serial if on_one_core else {}) | {
        # Handing reductions to the kernel library too would undo XLA's own fusion around them.
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
        "xla_cpu_prefer_vector_width": 512,
    }


@functools.cache
def processor() -> str:
    """The CPU's model and instruction sets or, where the system does not list them, its host."""
    try:
        first = Path("/proc/cpuinfo").read_text().partition("\n\n")[0].splitlines()
    except OSError:
        first = []
    named = [line for line in first if line.startswith(("model", "flags", "Features", "CPU part"))]
    return "\n".join(named) or platform.node()


def has_bfloat16(device: jax.Device) -> bool:
    """Whether it multiplies bfloat16 in hardware."""
    if device.platform == "cpu":
        return not {"bf16", "avx512_bf16", "amx_bf16"}.isdisjoint(processor().split())
    # NVIDIA's is a number: a V100 has 7.0, a T4 7.5 and an A100 8.0. AMD's is a name.
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return not major.isdigit() or int(major) >= 8


def has_int8() -> bool:
    """Whether the device is a CPU for which XLA has a quick int8 kernel."""
    return not current().is_plain and "avx512_vnni" in processor().split()
