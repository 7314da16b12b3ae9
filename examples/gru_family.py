"""A whole model family, outside the package: a GRU that reads words and writes BREAK's text.

qdmr-jax train --config=examples/gru_family.py
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax import Decomposition, InputError
from qdmr_jax.batching.packing import PADDING, Packed, pack_sequences
from qdmr_jax.layers.params import Params, flat_params, variables
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.decoder import Decoder, graph_result
from qdmr_jax.models.registry import register
from qdmr_jax.options import POSITIVE, Option, Options
from qdmr_jax.search.settings import Settings
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.task import TINY_DATA, QdmrTask
from qdmr_jax.training.recipes import build_config

END, UNKNOWN, LONGEST = 0, 1, 64


@dataclasses.dataclass(frozen=True)
class Sizes:
    words: int
    width: int
    dtype: str = "float32"
    dropout: float = 0.0


class Network(nn.Module):
    sizes: Sizes

    @nn.compact
    def __call__(self, question: Packed, written: Array) -> Array:
        """The log-probability of each word at each place, given the words before that place."""
        embed = nn.Embed(self.sizes.words, self.sizes.width)
        read, write = (nn.RNN(nn.GRUCell(self.sizes.width)) for _ in range(2))
        length = (question.owner != PADDING).sum(axis=1)
        state, _ = read(embed(question.ids), seq_lengths=length, return_carry=True)
        before = jnp.pad(written[:, :-1], ((0, 0), (1, 0)), constant_values=END)
        return nn.log_softmax(nn.Dense(self.sizes.words)(write(embed(before), initial_carry=state)))


@jax.jit(static_argnums=0)
def greedy(sizes: Sizes, params: Params, question: Packed) -> tuple[Array, Array]:
    def extend(written: Array, at: Array) -> tuple[Array, Array]:
        log_probs: Any = Network(sizes).apply(variables(params), question, written)
        return written.at[0, at].set(log_probs[0, at].argmax()), log_probs[0, at].max()

    return jax.lax.scan(extend, jnp.zeros((1, LONGEST), int), jnp.arange(LONGEST))


class GruDecoder(Decoder):
    def __init__(self, model: "GruModel") -> None:
        self.model = model

    def request(self, question: str) -> tuple[str, list[int]]:
        return question, self.model.ids(question)

    def decode(self, requests: Sequence[Any], _: Settings) -> Iterator[tuple[int, Decomposition]]:
        for index, (question, ids) in enumerate(requests):
            asked = pack_sequences([[ids]], LONGEST)
            (written,), log_probs = greedy(self.model.config, self.model.params, asked)
            length = [*written.tolist(), END].index(END)
            text = " ".join(self.model.words[at] for at in written[:length].tolist())
            yield index, graph_result(question, text, float(log_probs[: length + 1].sum()))


@register
@dataclasses.dataclass(frozen=True)
class GruModel(ModelFamily):
    KIND = "gru"
    TASK = QdmrTask
    OPTIONS: ClassVar[Options] = {"model.width": Option(64, POSITIVE)}

    words: tuple[str, ...]

    def ids(self, text: str) -> list[int]:
        if len(words := text.split()) >= LONGEST:
            raise InputError(f"the text has over {LONGEST - 1} words; shorten it")
        return [self.words.index(word) if word in self.words else UNKNOWN for word in words] + [END]

    @classmethod
    def untrained(cls, config: ConfigDict, examples: Sequence[Example]) -> Self:
        found = {word for row in examples for word in f"{row.question} {row.graph}".split()}
        words = ("<end>", "<unknown>", *sorted(found))
        return cls(Sizes(len(words), config.model.width), words)

    def random_params(self, seed: int) -> Params:
        one = pack_sequences([[[END]]], 1)
        return flat_params(jax.jit(Network(self.config).init)(jax.random.key(seed), one, one.ids))

    def encode(self, example: Example) -> dict[str, list[int]]:
        return {"question": self.ids(example.question), "graph": self.ids(str(example.graph))}

    def summed_loss(self, params: Params, batch: dict[str, Packed], options: ConfigDict) -> Array:
        graph = batch["graph"]
        log_probs: Any = Network(self.config).apply(variables(params), batch["question"], graph.ids)
        chosen = jnp.take_along_axis(log_probs, graph.ids[..., None], axis=-1)[..., 0]
        return -chosen.sum(where=graph.owner != PADDING)

    def decoder(self, dtype: str) -> GruDecoder:
        return GruDecoder(self)

    @classmethod
    def from_description(cls, description: Mapping[str, Any], folder: Path) -> Self:
        return cls(Sizes(**description["architecture"]), tuple(description["words"]))

    def store_own_parts(self, folder: Path, standalone: bool) -> dict[str, Any]:
        return {"words": self.words}


def get_config() -> ConfigDict:
    recipe = {"task": "gru", "data.dir": str(TINY_DATA), "train.batch_size": 8, "eval.every": 400}
    return build_config(recipe | {"train.max_steps": 400, "train.learning_rate": 0.01})
