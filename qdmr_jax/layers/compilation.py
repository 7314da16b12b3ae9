"""How this package's programs are compiled."""

import jax

from qdmr_jax.cache_folder import cache_dir


def compiler_options() -> dict[str, str | int]:
    if jax.default_backend() != "cpu":
        return {}
    return {
        # Handing reductions to the kernel library too would undo XLA's own fusion around them.
        "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
        "xla_cpu_prefer_vector_width": 512,
    }


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent compilation cache, unless the program has chosen its own."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
