"""Latent-RAT, as a model family. It writes and searches as CopyNet does."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import Params, trains_in_int8, variables
from qdmr_jax.models.copynet.family import ONE_WORD, CopyNetModel
from qdmr_jax.models.latent_rat.examples import (
    Batch,
    EncodedExample,
    GraphExample,
    Graphs,
    LatentRatBatches,
    gold_tags,
)
from qdmr_jax.models.latent_rat.network import LatentRat, LatentRatConfig
from qdmr_jax.options import NOT_NEGATIVE, POSITIVE, Option, Options, between
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.token_graph.graph import DUM, DUP, SEPARATOR, graph_tokens

# One piece each, where the markers' own spellings take four: over half of a graph's input.
_SHORT_MARKERS = {SEPARATOR: "|", DUP: "^", DUM: "~"}
_SHARED_LAYER, _OUTPUT_SCALE = "relation_aware/layer/", "relation_aware/norm/scale"
_BERT_SIZE = 0.5  # about the root mean square of BERT's outputs


@dataclasses.dataclass(frozen=True)
class LatentRatModel(CopyNetModel):
    KIND = "latent_rat"
    OPTIONS: ClassVar[Options] = {
        **CopyNetModel.OPTIONS,
        "model.layers": Option(4, between(1, 64)),
        "model.heads": Option(8, POSITIVE),
        "train.graph_weight": Option(100.0, NOT_NEGATIVE),
        "train.graph_share": Option(1.0, between(0, 1)),
        "train.short_markers": Option(False),
        "train.gentle_layers": Option(False),
    }
    ARCHITECTURE = LatentRatConfig
    NETWORK = LatentRat

    tags: tuple[str, ...] = ()
    # These belong to a run, and are not stored.
    graph_share: float = 1.0
    short_markers: bool = False
    gentle_layers: bool = False

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example], **sizes: int) -> Self:
        tags = sorted({tag for row in examples for tag in (gold_tags(row) or {}).values()})
        model = super().untrained(config, examples, classes=1 + len(tags))
        if (width := model.config.width) % (heads := config.model.heads):
            raise InputError(f"--config.model.heads is {heads}; it must divide the width, {width}")
        of_run = {
            key: config.train[key] for key in ("graph_share", "short_markers", "gentle_layers")
        }
        return dataclasses.replace(model, tags=tuple(tags), **of_run)

    def init_network(self, key: jax.Array) -> Any:
        graphs = Graphs(ONE_WORD, jnp.zeros((1, 1, 1), int), jnp.ones(1))
        return LatentRat(self.config).init(key, Batch(ONE_WORD, graphs))

    def initial_params(self, config: ConfigDict) -> Params:
        params = super().initial_params(config)
        if self.gentle_layers:  # The decoder's attention is unscaled, so large vectors saturate it.
            params[_OUTPUT_SCALE] *= _BERT_SIZE
        return params

    def is_pretrained(self, path: str) -> bool:
        """A change to the shared layer acts at every depth, so it can use the lower rate too."""
        is_gentle = self.gentle_layers and path.startswith(_SHARED_LAYER)
        return is_gentle or super().is_pretrained(path)

    def vocabulary_items(self) -> Any:
        return super().vocabulary_items(), self.tags

    def encode(self, example: Example) -> EncodedExample:
        return EncodedExample(super().encode(example), self._graph(example))

    def _graph(self, example: Example) -> GraphExample | None:
        """Without one, an example still teaches its target."""
        tags = gold_tags(example)
        if tags is None or not set(tags.values()).issubset(self.tags):
            return None
        spellings = _SHORT_MARKERS if self.short_markers else {}
        tokens = [spellings.get(token, token) for token in graph_tokens(example.question)]
        try:
            sequences = self.pieces(tokens) | {"words": [0] * len(tokens)}
        except InputError:
            return None
        return GraphExample(sequences, {at: 1 + self.tags.index(tag) for at, tag in tags.items()})

    def training_notes(self, examples: Sequence[Example]) -> list[str]:
        count = sum(gold_tags(example) is None for example in examples)
        return [f"{count} examples have no token graph, and teach their text only"] if count else []

    def batches(self, encoded: Sequence[EncodedExample], plan: Plan) -> Batches:
        return LatentRatBatches(encoded, plan, self.graph_share)

    def summed_loss(self, params: Params, batch: Batch, options: ConfigDict) -> Array:
        loss: Any = LatentRat(self.config, trains_in_int8(options)).apply(
            variables(params), batch, train=True, graph_weight=options.graph_weight
        )
        return loss

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        model = super().from_description(description, folder)
        tags = word_list(description["tags"], "tags", model.config.classes - 1)
        return dataclasses.replace(model, tags=tags)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return super().store_own_parts(folder, standalone) | {"tags": self.tags}
