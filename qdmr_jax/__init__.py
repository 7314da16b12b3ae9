"""Turns a complex question into a graph of simple steps.

The names here and in `qdmr_jax.metrics` are the public interface. Other modules may change.
"""

from typing import TYPE_CHECKING, Any

from qdmr_jax.answering.answers import Answers, StepAnswer, StepError
from qdmr_jax.errors import InputError
from qdmr_jax.outputs import Decomposition, SemanticParse, Step
from qdmr_jax.tasks.cwq.slots import Slot

if TYPE_CHECKING:
    from qdmr_jax.network import Network
    from qdmr_jax.parser import Parser

__version__ = "0.1.0"
__all__ = [
    "Answers",
    "Decomposition",
    "InputError",
    "Network",
    "Parser",
    "SemanticParse",
    "Slot",
    "Step",
    "StepAnswer",
    "StepError",
]


def __getattr__(name: str) -> Any:
    if name == "Network":
        from qdmr_jax.network import Network

        return Network
    if name != "Parser":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from qdmr_jax.parser import Parser  # loads JAX, which scoring must not

    return Parser
