"""Coarse2Fine, as a model family."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax.numpy as jnp
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.packing import PADDING
from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.models.coarse2fine.network import (
    BRACKETS,
    NONE,
    SKETCH,
    Coarse2Fine,
    Coarse2FineConfig,
    Filling,
)
from qdmr_jax.models.coarse2fine.sketch import places_of, sketch_of
from qdmr_jax.models.cwq_shared.decoding import Searcher
from qdmr_jax.models.cwq_shared.family import CwqBaseline, baseline_options
from qdmr_jax.models.cwq_shared.results import Written
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch, Example, teacher_forced
from qdmr_jax.models.cwq_shared.vocabulary import QUESTION, SPECIAL_WORDS, CwqVocabulary
from qdmr_jax.options import BELOW_ONE, Option, Options, Rule
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import LF

_EVEN = Rule(lambda size: size > 0 and size % 2 == 0, "even and above 0")  # half goes each way


@dataclasses.dataclass(frozen=True)
class Coarse2FineModel(CwqBaseline):
    KIND = "coarse2fine"
    OPTIONS: ClassVar[Options] = {
        **baseline_options(word_width=200),
        "model.width": Option(250, _EVEN),
        "model.token_width": Option(150, _EVEN),
        "model.copy": Option(True),
        "train.label_smoothing": Option(0.1, BELOW_ONE),
    }
    NETWORK = Coarse2Fine
    CONFIG = Coarse2FineConfig
    MARKS = BRACKETS

    sketch_words: tuple[str, ...] = ()

    @functools.cached_property
    def sketch_vocabulary(self) -> CwqVocabulary:
        return CwqVocabulary(self.sketch_words, tags=False, copy=False)

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[CwqExample]) -> Self:
        model = super().untrained(config, examples)
        found = {token for example in examples for token in sketch_of(example.lf.split())}
        words = tuple(dict.fromkeys([*SPECIAL_WORDS, *BRACKETS, *sorted(found)]))
        return cls(dataclasses.replace(model.config, sketch_size=len(words)), model.words, words)

    def vocabulary_items(self) -> Any:
        return self.words + self.sketch_words

    def _plan(self, sketch: Sequence[str], query: Sequence[int] | None = None) -> Example:
        """The sketch, and what it tells the second decoder. To train it, give the query too."""
        places = places_of(sketch)[: self.limit - 1]
        fixed = self.vocabulary.encode(LF, [place.token or "" for place in places]).ids
        is_slot = [*(place.token is None for place in places), False]
        columns = {
            "fixed": [NONE if slot else at for at, slot in zip(fixed, is_slot, strict=True)],
            "origin": [NONE, *(NONE if origin is None else origin for _, origin in places)],
        }
        return {
            SKETCH: teacher_forced(self.sketch_vocabulary.encode(LF, sketch).ids),
            TARGET: teacher_forced(query or fixed) | columns,
        }

    def targets(self, label: Sequence[str], question: Sequence[str]) -> Example:
        query = self.vocabulary.encode(LF, label, question if self.config.copy else ()).target
        if len(places_of(sketch := sketch_of(label))) != len(label):
            raise InputError("its query has no sketch; close its strings")
        return self._plan(sketch, query)

    def summed_loss(self, params: Params, batch: Batch, options: ConfigDict) -> Array:
        """As in HSP, the smoothing applies to the words that are not copied."""
        next_words: Any = Coarse2Fine(self.config).apply(variables(params), batch)
        total, smoothing = jnp.zeros(()), options.label_smoothing
        for name, next_word in next_words.items():
            tokens, columns = batch[name]
            gold = next_word.log_prob(columns["next"])
            smoothed = (1 - smoothing) * gold + smoothing * next_word.vocabulary.mean(axis=-1)
            total -= smoothed.sum(where=tokens.owner != PADDING)
        return total

    def write(self, search: Searcher, questions: Sequence[list[str]]) -> list[list[Written]]:
        """Only the best sketch is filled, so the runners-up differ in its slots."""
        given = [{QUESTION: self.read(question)} for question in questions]
        coarse = search._replace(wanted=1)(Coarse2Fine(self.config), given, self.limit)
        plans = [
            {**asked, **self._plan(self.sketch_vocabulary.decode(sketch.tokens, ()))}
            for asked, (sketch,) in zip(given, coarse, strict=True)
        ]
        fine = search(Filling(self.config), plans, self.limit)
        return [
            [
                Written({LF: self.spell(tokens, question)}, sketch.log_prob + log_prob)
                for tokens, log_prob in queries
            ]
            for question, (sketch,), queries in zip(questions, coarse, fine, strict=True)
        ]

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        model, name = super().from_description(description, folder), "sketch_vocabulary"
        words = word_list(description[name], name, model.config.sketch_size)
        return cls(model.config, model.words, words)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return {"vocabulary": self.words, "sketch_vocabulary": self.sketch_words}
