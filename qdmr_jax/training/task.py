"""What the training loop needs to know of a model and its data, and what all tasks share."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

from jaxtyping import Array
from ml_collections import ConfigDict
from tqdm import tqdm

from qdmr_jax import __version__
from qdmr_jax.errors import InputError
from qdmr_jax.models.base import Model
from qdmr_jax.models.transition.params import Params
from qdmr_jax.outputs import Decomposition
from qdmr_jax.parser import Parser
from qdmr_jax.training.processes import is_lead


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


def provenance(config: ConfigDict, data_fingerprint: str, training_rows: int) -> dict[str, Any]:
    recipe = config.to_dict()
    del recipe["data"]["dir"]  # means nothing on another machine; the fingerprint does
    if glove := recipe["data"].get("glove"):
        recipe["data"]["glove"] = Path(glove).name
    if start := recipe["train"].get("start_from"):
        recipe["train"]["start_from"] = Path(start).name
    return {
        "qdmr_jax": __version__,
        "data_fingerprint": data_fingerprint,
        "training_rows": training_rows,
        "config": recipe,
    }


def check_enough(examples: int, config: ConfigDict) -> None:
    if examples < config.train.batch_size:
        raise InputError(
            f"there are only {examples} training examples; lower --config.train.batch_size"
        )


def parse_to_validate(
    model: Model, questions: Sequence[str], config: ConfigDict
) -> list[Decomposition]:
    parser = Parser(model, model.config.dtype)
    is_hidden = None if is_lead() else True  # None shows the bar on a terminal only
    with tqdm(total=len(questions), desc="validating", leave=False, disable=is_hidden) as bar:
        return parser.parse_batch(questions, config.eval.search, progress=bar.update)
