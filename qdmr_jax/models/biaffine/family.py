"""BiaffineGP as a model family."""

import contextlib
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
import numpy as np
from jaxtyping import Array, Float
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.batching.named import NamedPackedBatches
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.limits import MAX_LAYERS
from qdmr_jax.models.bert_family import BertFamily
from qdmr_jax.models.biaffine.decoding import BiaffineDecoder, Request
from qdmr_jax.models.biaffine.network import Biaffine, BiaffineConfig
from qdmr_jax.models.cwq_shared.vocabulary import QUESTION, TAGS, CwqVocabulary
from qdmr_jax.options import BELOW_ONE, POSITIVE, Option, Options, between
from qdmr_jax.tasks.qdmr.calibration import Calibration
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.task import QdmrTask
from qdmr_jax.tasks.qdmr.token_graph.building import token_graph
from qdmr_jax.tasks.qdmr.token_graph.graph import APPENDED, DUM, DUP, SEPARATOR, Tag, graph_tokens

_APPENDED_POS = len(TAGS)
# BERT cuts each marker into four pieces, which are then most of its input. These are one each.
_SHORT_MARKERS = {SEPARATOR: "|", DUP: "=", DUM: "*"}


class _EdgeBatches(NamedPackedBatches):
    """Every row also has its batch's examples for each gold edge, whichever device it is on."""

    IS_RECURRENT = False

    def _pack(self, rows: list[np.ndarray], keys: list[list[int]], own: slice) -> dict[str, Any]:
        edges = [len(self._examples[at]["classes"]) for row in rows for at in row]
        weight = np.full(len(rows[own]), len(edges) / sum(edges), np.float32)
        return {**super()._pack(rows, keys, own), "weight": weight}


@dataclasses.dataclass(frozen=True)
class BiaffineModel(BertFamily):
    KIND = "biaffine"
    TASK = QdmrTask
    ARCHITECTURE = BiaffineConfig
    OPTIONS: ClassVar[Options] = {
        **BertFamily.OPTIONS,
        "model.pos_width": Option(100, POSITIVE),
        "model.head_width": Option(300, POSITIVE),
        "model.head_layers": Option(3, between(1, MAX_LAYERS)),
        "model.short_markers": Option(False),
        "model.scaled_scores": Option(False),
        "model.edge_bonus": Option(0.0, between(0, 5)),
        "model.input_dropout": Option(0.6, BELOW_ONE),
        "model.shared_dropout": Option(0.3, BELOW_ONE),
    }

    classes: tuple[str, ...]  # all that the training graphs have

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example]) -> Self:
        classes: set[str] = set()
        for example in examples:
            with contextlib.suppress(InputError):  # `encode` reports it
                classes.update(token_graph(example.question, str(example.graph)).classes().values())
        texts = (" ".join(graph_tokens(example.question)) for example in examples)
        sizes = {"classes": len(classes), "parts_of_speech": _APPENDED_POS + 1}
        return cls(*cls.new_parts(config, texts, **sizes), tuple(sorted(classes)))

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        model = cls(*cls.stored_parts(description, folder), tuple(description["classes"]))
        if len(model.classes) != model.config.classes:
            raise ValueError(f"it lists {len(model.classes)} of {model.config.classes} classes")
        for tag in "&".join(model.classes).split("&"):
            Tag.read(tag)
        return model

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return super().store_own_parts(folder, standalone) | {"classes": list(self.classes)}

    def vocabulary_items(self) -> Any:
        return super().vocabulary_items(), self.classes

    def init_network(self, key: jax.Array) -> Any:
        batch = dict.fromkeys(("pieces", "piece_words", "words"), pack_sequences([[[0]]], 1))
        return Biaffine(self.config).init(key, batch)

    @functools.cached_property
    def _class_ids(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.classes)}

    def read(self, question: str) -> Request:
        """The parts of speech are from HSP's tagger."""
        tokens = graph_tokens(question)
        spellings = _SHORT_MARKERS if self.config.short_markers else {}
        pieces = self.pieces([spellings.get(token, token) for token in tokens])
        words = tokens[: -len(APPENDED)]
        tags = CwqVocabulary((), tags=True, copy=False).encode(QUESTION, words).tags[: len(words)]
        return Request(
            question, tokens, pieces | {"words": [*tags, *[_APPENDED_POS] * len(APPENDED)]}
        )

    def encode(self, example: Example) -> dict[str, list[int]]:
        sequences = self.read(example.question).sequences
        edges = token_graph(example.question, str(example.graph)).classes()
        if unknown := set(edges.values()) - self._class_ids.keys():
            raise InputError(f"no training graph has an edge tagged {min(unknown)}")
        return sequences | {
            "sources": [source for source, _ in edges],
            "targets": [target for _, target in edges],
            "classes": [self._class_ids[name] for name in edges.values()],
        }

    def batches(self, encoded: Sequence[Any], plan: Plan) -> Batches:
        return _EdgeBatches(encoded, plan)

    def summed_loss(self, params: Params, batch: Any, options: ConfigDict) -> Float[Array, ""]:
        """Once it is divided by the batch's examples, it is the loss for each gold edge."""
        losses = Biaffine(self.config).apply(variables(params), batch, method="losses")
        return (batch["weight"] * losses).sum()

    def decoder(self, dtype: str) -> BiaffineDecoder:
        calibration = Calibration.from_scores(self.provenance.get("validation", {}))
        # A decoder must not keep the stored weights alive beside its own.
        read = dataclasses.replace(self, params={}).read
        config, params = self.config.for_inference(dtype), self.inference_params(dtype)
        return BiaffineDecoder(config, params, self.classes, read, calibration)
