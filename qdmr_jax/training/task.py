"""What the training loop needs to know of a model and its data."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Protocol

from jaxtyping import Array

from qdmr_jax.models.params import Params


class Task(Protocol):
    steps_per_epoch: int
    selection_metric: str  # the validation score that picks the best checkpoint; higher is better

    def describe(self, workdir: Path) -> None:
        """Stores what is needed, besides the trained parameters, to open the model.

        That is model.json, whose `provenance` has a `data_fingerprint`, and perhaps a tokenizer.
        """

    def initial_params(self) -> tuple[Params, Params]:
        """The parameters to train, and those to leave as they are."""

    def batches(self, start: int, stop: int) -> Iterable[Any]:
        """This process's rows of the batches of these steps, as trees of arrays.

        A whole batch's rows must divide evenly among the devices and `train.microbatches`.
        """

    def summed_loss(self, params: Params, batch: Any) -> Array: ...

    def validate(self, trained: Params) -> dict[str, Any]:
        """Scores and breakdowns by name, alike in every process; none if there are no rows."""
