"""What is common to the families of HSP's baselines."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import jax
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.batching.packing import PADDING
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.layers.params import Params, flat_params, narrowed, variables
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.cwq_shared.decoding import BaselineDecoder, Searcher
from qdmr_jax.models.cwq_shared.parts import Sizes
from qdmr_jax.models.cwq_shared.results import Written
from qdmr_jax.models.cwq_shared.rows import (
    TARGET,
    Batch,
    Columns,
    Example,
    ExampleBatches,
    pack_examples,
    sizes_of,
    teacher_forced,
)
from qdmr_jax.models.cwq_shared.vocabulary import (
    BOS,
    EOS,
    QUESTION,
    CwqVocabulary,
    count_vocabulary,
    question_words,
    stage_words,
)
from qdmr_jax.options import POSITIVE, Option, Options, between, one_of
from qdmr_jax.storage.model_folder import word_list
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import LF, MAX_TOKENS
from qdmr_jax.tasks.cwq.task import CwqTask


def baseline_options(**sizes: int) -> Options:
    return {
        **{f"model.{name}": Option(size, POSITIVE) for name, size in sizes.items()},
        "model.min_word_count": Option(5, POSITIVE),
        "train.optimizer": Option("adam", one_of("adam", "rmsprop", "adagrad")),
        "train.rate_floor": Option(0.0, between(0, 1)),
    }


def reversed_question(question: Columns) -> Columns:
    return {"ids": [BOS, *question["ids"][-2::-1], EOS]}


@dataclasses.dataclass(frozen=True)
class CwqBaseline(ModelFamily):
    """Called on a batch, its network gives the log-probability of each of the target's tokens."""

    TASK = CwqTask
    NETWORK: ClassVar[Any]
    CONFIG: ClassVar[type[Sizes]] = Sizes  # a field with a key under `model` is set from it
    MARKS: ClassVar[tuple[str, ...]] = ()  # tokens that follow SPECIAL_WORDS in the vocabulary
    BEAM: ClassVar[int] = 1
    LENGTH_PENALTY: ClassVar[float] = 0.0

    words: tuple[str, ...]

    @property
    def writes(self) -> str:
        return LF

    @property
    def limit(self) -> int:
        """The most tokens that the search takes, with the end."""
        return MAX_TOKENS[self.writes]

    @functools.cached_property
    def vocabulary(self) -> CwqVocabulary:
        return CwqVocabulary(self.words, tags=False, copy=True)

    def read(self, question: Sequence[str]) -> Columns:
        """The encoder's input."""
        sentence = self.vocabulary.encode(QUESTION, question)
        return {"ids": sentence.ids, "offered": sentence.offered}

    def targets(self, label: Sequence[str], question: Sequence[str]) -> Example:
        """The rest of a training example."""
        return {TARGET: teacher_forced(self.vocabulary.encode(self.writes, label).ids)}

    def spell(self, tokens: Sequence[int], question: Sequence[str]) -> list[str]:
        """The words that the decoder's tokens stand for."""
        return self.vocabulary.decode(tokens, question)

    def write(self, search: Searcher, questions: Sequence[list[str]]) -> list[list[Written]]:
        """Each question's results, best first."""
        given = [{QUESTION: self.read(question)} for question in questions]
        found = search(self.NETWORK(self.config), given, self.limit, self.LENGTH_PENALTY)
        return [
            [Written({self.writes: self.spell(tokens, question)}, score) for tokens, score in best]
            for question, best in zip(questions, found, strict=True)
        ]

    @classmethod
    def written(cls, config: ConfigDict) -> tuple[str, ...]:
        return (LF,)

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[CwqExample]) -> Self:
        words = count_vocabulary(examples, config.model.min_word_count, cls.MARKS)
        names = [field.name for field in dataclasses.fields(cls.CONFIG)]
        chosen = {name: config.model[name] for name in names if name in config.model}
        dtype = operand_type(config.model.precision)
        return cls(cls.CONFIG(vocabulary_size=len(words), dtype=dtype, **chosen), words)

    def random_params(self, seed: int) -> Params:
        example = self.encode(CwqExample("", "a", "a", "a", "a"))
        batch = pack_examples([[example]], example, sizes_of(example))
        return flat_params(jax.jit(self.NETWORK(self.config).init)(jax.random.key(seed), batch))

    def vocabulary_items(self) -> Any:
        return self.words

    def encode(self, example: CwqExample) -> Example:
        question, label = question_words(example.question), stage_words(example, self.writes)
        return {QUESTION: self.read(question), **self.targets(label, question)}

    def batches(self, encoded: Sequence[Example], plan: Plan) -> Batches:
        return ExampleBatches(encoded, plan)

    def summed_loss(self, params: Params, batch: Batch, options: ConfigDict) -> Array:
        log_probs = self.NETWORK(self.config).apply(variables(params), batch)
        return -log_probs.sum(where=batch[TARGET].tokens.owner != PADDING)

    def decoder(self, dtype: str) -> BaselineDecoder:
        config = dataclasses.replace(self.config, dtype=dtype, dropout=0.0)
        calm = dataclasses.replace(self, config=config, params={})
        calm.read([])  # loads any tagger now, before threads share it
        return BaselineDecoder(calm.write, narrowed(self.params, dtype), self.BEAM)

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        config = cls.CONFIG(**description["architecture"])
        words = word_list(description["vocabulary"], "vocabulary", config.vocabulary_size)
        return cls(config, words)

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return {"vocabulary": self.words}
