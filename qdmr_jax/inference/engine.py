"""What `Parser` needs of a loaded model, of whichever kind."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from qdmr_jax.errors import InputError
from qdmr_jax.inference.baseline import BaselineEngine, BaselineModel
from qdmr_jax.inference.hsp_engine import HspEngine
from qdmr_jax.inference.hsp_model import HspModel
from qdmr_jax.inference.model_folder import Model
from qdmr_jax.inference.results import Decomposition
from qdmr_jax.inference.transition_engine import TransitionEngine
from qdmr_jax.inference.transition_model import TransitionModel
from qdmr_jax.qdmr.graph import Graph
from qdmr_jax.search.settings import Settings


class Engine(Protocol):
    """A question, once tidied, becomes a request, then a search's outcome, then a result."""

    @property
    def result_type(self) -> type[Decomposition]: ...

    def request(self, question: str, given: Graph | None = None, may_continue: bool = True) -> Any:
        """Raises InputError for a question or a given graph that is refused."""

    def search_many(self, requests: Sequence[Any], settings: Settings) -> Iterator[tuple[int, Any]]:
        """Each request's index and outcome, in any order."""

    def result(self, question: str, outcome: Any) -> Decomposition: ...

    def warm_up(self, settings: Settings) -> None: ...


_ENGINES: dict[type[Model], Any] = {
    TransitionModel: TransitionEngine,
    BaselineModel: BaselineEngine,
    HspModel: HspEngine,
}


def engine_for(model: Model, precision: str) -> Engine:
    return _ENGINES[type(model)](model, precision)


def tidy(question: object) -> str:
    if not isinstance(question, str):
        raise InputError(f"a question must be text, not {type(question).__name__}")
    return " ".join(unicodedata.normalize("NFC", question).split())
