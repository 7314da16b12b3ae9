"""BREAK's metrics, as the reference evaluators compute them. No JAX.

Each function scores one prediction, given as a `Decomposition` or as BREAK's text:
"return cubes ;return number of #1".
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qdmr_jax.metrics.edit_distance import ged
    from qdmr_jax.metrics.em import exact_match
    from qdmr_jax.metrics.lf_em import logical_form_em
    from qdmr_jax.metrics.normalized_em import normalized_exact_match
    from qdmr_jax.metrics.sari_score import sari

__all__ = ["exact_match", "ged", "logical_form_em", "normalized_exact_match", "sari"]

# Imported on first use, since some load word tables or SciPy.
_MODULES = {
    "exact_match": "em",
    "normalized_exact_match": "normalized_em",
    "logical_form_em": "lf_em",
    "sari": "sari_score",
    "ged": "edit_distance",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
