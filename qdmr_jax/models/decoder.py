"""What `Parser` needs of a loaded model, of whichever kind."""

import unicodedata
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from qdmr_jax.errors import InputError
from qdmr_jax.models.bart_seq2seq.family import BaselineEngine, BaselineModel
from qdmr_jax.models.base import Model
from qdmr_jax.models.hsp.decoding import HspEngine
from qdmr_jax.models.hsp.family import HspModel
from qdmr_jax.models.transition.decoding import TransitionEngine
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.outputs import Decomposition
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.graph import Graph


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
