"""The protocol of a model family. docs/add-a-model.md works through an example."""

import abc
import dataclasses
import json
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, PaddedBatches, Plan
from qdmr_jax.errors import InputError
from qdmr_jax.io import tensors
from qdmr_jax.layers.matmul import INT8, operand_type
from qdmr_jax.layers.params import Params
from qdmr_jax.models.decoder import Decoder
from qdmr_jax.options import Options
from qdmr_jax.storage import model_folder
from qdmr_jax.storage.model_card import write_model_card
from qdmr_jax.tasks.base import Task


@dataclasses.dataclass(frozen=True)
class ModelFamily(abc.ABC):
    """A subclass is a family, and an instance is one model of it."""

    KIND: ClassVar[str]  # its name in a config's `task` and in model.json; it can never change
    TASK: ClassVar[type[Task]]
    OPTIONS: ClassVar[Options]  # its own config keys

    # The architecture: a frozen dataclass whose fields include `dtype` and `dropout`.
    config: Any
    provenance: dict[str, Any] = dataclasses.field(default_factory=dict, kw_only=True)
    params: Params = dataclasses.field(default_factory=dict, kw_only=True)  # the trained ones

    # Its config.

    @classmethod
    def check_config(cls, config: ConfigDict) -> None:
        """Raises InputError for values that are each valid, but do not go together."""
        return None

    @classmethod
    def written(cls, config: ConfigDict) -> Collection[str]:
        """The fields of an example's label that it writes, where its task has several."""
        return ()

    @classmethod
    @abc.abstractmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Any]) -> Self:
        """The model that this config describes, with any vocabulary counted from `examples`."""

    # Its parameters.

    @abc.abstractmethod
    def random_params(self, seed: int) -> Params:
        """Every parameter, drawn at random."""

    def initial_params(self, config: ConfigDict) -> Params:
        """Every parameter, as training first finds it."""
        return self.random_params(config.seed)

    def is_pretrained(self, path: str) -> bool:
        """Whether this parameter learns at `train.backbone_learning_rate`."""
        return False

    def is_frozen(self, path: str) -> bool:
        """Whether this parameter is neither trained nor stored."""
        return False

    def all_params(self) -> Iterator[tuple[str, Any]]:
        """The frozen parameters and the trained ones."""
        yield from self.params.items()

    def structure(self) -> dict[str, Any]:
        """What another model must share for its weights to fit this one, by config key."""
        keys = {f"model.{name}": value for name, value in self._architecture().items()}
        return {key: value for key, value in keys.items() if key in self.OPTIONS}

    def vocabulary_items(self) -> Any:
        """What the rows of its embeddings stand for, to compare with another model's."""
        return None

    # Its loss.

    @abc.abstractmethod
    def encode(self, example: Any) -> Any:
        """One of the task's examples, for `batches`. Raises InputError to skip it."""

    def training_notes(self, examples: Sequence[Any]) -> list[str]:
        """What the user should know about these training examples."""
        return []

    def batches(self, encoded: Sequence[Any], plan: Plan) -> Batches:
        return PaddedBatches(encoded, plan)

    @abc.abstractmethod
    def summed_loss(self, params: Params, batch: Any, options: ConfigDict) -> Float[Array, ""]:
        """The sum of the examples' losses. `options` is the config's `train` section."""

    # Fine-tuning, which a family need not offer.

    def continued(self, config: ConfigDict, examples: Sequence[Any]) -> Self:
        """This model, with this run's dropout and precision and able to write these examples."""
        raise InputError(f"a {self.KIND} model cannot be fine-tuned; use a transition parser")

    def distilled(self, teacher: Decoder, questions: Sequence[str]) -> list[Any]:
        """For `batches`, as JSON: examples whose targets are the teacher's own probabilities.

        The teacher is the model that this one continues. None stands for a question left out.
        """
        raise InputError(f"a {self.KIND} model cannot be distilled; set --config.data.distilled=0")

    # Its decoder.

    @abc.abstractmethod
    def decoder(self, dtype: str) -> Decoder:
        """`dtype` is that of the operands of matrix products."""

    def decoder_for(self, precision: str) -> Decoder:
        """`precision` is as a user names it."""
        if precision == INT8:
            raise InputError(f"a {self.KIND} model cannot parse in int8; use the precision auto")
        return self.decoder(operand_type(precision))

    # On disk.

    @classmethod
    @abc.abstractmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        """The model, without its weights."""

    @abc.abstractmethod
    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        """Writes this family's own files, and returns its own entries of the description."""

    def _architecture(self) -> dict[str, Any]:
        architecture = dataclasses.asdict(self.config)
        del architecture["dtype"], architecture["dropout"]  # these belong to a run
        return architecture

    def _description(self, folder: Path, standalone: bool) -> dict[str, Any]:
        entries = {"kind": self.KIND, "architecture": self._architecture()}
        return entries | {"provenance": self.provenance, **self.store_own_parts(folder, standalone)}

    def at_checkpoint(self, params: Params, selected: Mapping[str, Any]) -> Self:
        """With a checkpoint's weights, step and scores.

        A fine-tuning run describes its start's calibration, which stands unless it has its own.
        """
        scores = self.provenance.get("validation", {}) | selected.get("validation", {})
        provenance = {**self.provenance, **selected, "validation": scores}
        return dataclasses.replace(self, params=params, provenance=provenance)

    def describe(self, folder: Path, standalone: bool = False) -> None:
        """Writes all but the weights. The description comes last, so it vouches for the rest."""
        model_folder.write_description(folder, self._description(folder, standalone))

    def misfit(self, params: Params) -> str | None:
        """How these differ in names or shapes from what the architecture needs. It is slow."""
        wanted = jax.eval_shape(lambda: self.random_params(0))
        if not any(map(self.is_frozen, params)):  # they are stored all together, or not at all
            wanted = {path: value for path, value in wanted.items() if not self.is_frozen(path)}
        return tensors.misfit(
            *({path: np.shape(value) for path, value in tree.items()} for tree in (params, wanted))
        )

    def save(self, folder: Path, standalone: bool = False, dtype: str = "float32") -> None:
        """Writes a new model folder, whole or not at all."""
        with model_folder.new_folder(folder) as partial:
            params = dict(self.all_params()) if standalone else self.params
            if fault := self.misfit(params):  # loading will take the checksums' word for this
                raise InputError(f"the weights do not fit the architecture: {fault}; mend either")
            model_folder.write_weights(partial, params, dtype)
            description = self._description(partial, standalone)
            description |= model_folder.checksums(partial, description)
            model_folder.write_description(partial, description)
            write_model_card(partial, description, standalone)

    def fingerprint(self) -> str:
        """Tells one model from another, wherever each is stored."""
        described = json.dumps([self._architecture(), self.provenance], sort_keys=True)
        weights = (zlib.crc32(np.ascontiguousarray(value).data) for value in self.params.values())
        return f"{zlib.crc32(described.encode()):08x}-{sum(weights):x}"
