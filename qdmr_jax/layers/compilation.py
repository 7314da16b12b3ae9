"""How this package's programs are compiled."""

import functools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import jax

from qdmr_jax.cache_folder import cache_dir

Result = TypeVar("Result")


def compiler_options() -> dict[str, str | int]:
    if jax.default_backend() != "cpu":
        return {}
    return {
        # Handing reductions to the kernel library too would undo XLA's own fusion around them.
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
        "xla_cpu_prefer_vector_width": 512,
    }


class Program(Generic[Result]):
    """`jax.jit` on first use: the options depend on the device, which importing must not claim."""

    def __init__(self, function: Callable[..., Result], **jit_arguments: Any) -> None:
        self._function, self._jit_arguments = function, jit_arguments

    @functools.cached_property
    def jitted(self) -> Any:
        return jax.jit(self._function, compiler_options=compiler_options(), **self._jit_arguments)

    def __call__(self, *arguments: Any) -> Result:
        return self.jitted(*arguments)


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent compilation cache, unless the program has chosen its own."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
