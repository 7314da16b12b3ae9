"""What the training loop needs to know of a model and its data."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from jaxtyping import Array

from qdmr_jax.models.params import Params


class Task(Protocol):
    data_fingerprint: str
    steps_per_epoch: int
    selection_metric: str  # the validation score that picks the best checkpoint; higher is better

    def describe(self, workdir: Path) -> None:
        """Stores what is needed, besides the trained parameters, to open the model."""

    def initial_params(self) -> tuple[Params, Params]:
        """The parameters to train, and those to leave as they are."""

    def batches(self, start: int, stop: int) -> Iterable[Any]:
        """The batches of these steps: trees of arrays that can be split along their first axis."""

    def summed_loss(self, params: Params, batch: Any) -> Array: ...

    def validate(self, trained: Params) -> dict[str, float]:
        """Scores by name; none if there is nothing to validate on."""
