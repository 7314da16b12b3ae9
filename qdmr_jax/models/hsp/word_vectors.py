"""A frozen BERT's vectors for the words of questions, and for the names of a query's tokens."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from tokenizers import Tokenizer

from qdmr_jax.backbones.bert import Bert, BertConfig
from qdmr_jax.backbones.bert_words import word_pieces, word_states
from qdmr_jax.batching.lengths import group_by_length
from qdmr_jax.batching.packing import Packed, pack_sequences
from qdmr_jax.batching.pool import DevicePool
from qdmr_jax.layers import backend
from qdmr_jax.layers.compilation import StoredProgram
from qdmr_jax.layers.params import Params, flat_params, for_inference, variables
from qdmr_jax.limits import MAX_QUESTION_TOKENS
from qdmr_jax.models.bert_family import BertArchitecture

_USUAL_WIDTH = 64  # of a row of pieces; a longer question has a second, widest shape
_NAME_CHARACTERS = 60  # are read of each half of a name

Pieces = Mapping[str, Sequence[int]]


class _BothEnds(Bert):
    """The last layer knows the context, and the embedding still knows the very word."""

    def __call__(self, source: Packed, train: bool = False) -> Array:
        return jnp.concatenate([super().__call__(source), self.embed(source.ids)], axis=-1)


class _Network(nn.Module):
    config: BertArchitecture

    @nn.compact
    def __call__(self, batch: Mapping[str, Packed]) -> Float[Array, "rows words vector"]:
        return word_states(_BothEnds(self.config, name="bert"), batch)


def _apply(config: BertArchitecture, params: Params, batch: Mapping[str, Packed]) -> Any:
    return _Network(config).apply(variables(params), batch)


_program = StoredProgram(_apply, static=1)


def random_bert(sizes: BertConfig) -> Params:
    """Always the same, since it is never trained."""
    batch = dict.fromkeys(("pieces", "piece_words", "words"), pack_sequences([[[0]]], 1))
    init = jax.jit(_Network(BertArchitecture(bert=sizes)).init)
    return flat_params(init(jax.random.key(0), batch))


def _unit_halves(vectors: np.ndarray) -> np.ndarray:
    halves = vectors.reshape(*vectors.shape[:-1], 2, -1)
    return (halves / (np.linalg.norm(halves, axis=-1, keepdims=True) + 1e-9)).reshape(vectors.shape)


@dataclasses.dataclass(frozen=True)
class WordVectors:
    config: BertArchitecture
    weights: Params
    tokenizer: Tokenizer

    @functools.cached_property
    def _pool(self) -> DevicePool[Params]:
        ready = (for_inference(*item, {}, self.config.dtype) for item in self.weights.items())
        return DevicePool(functools.partial(jax.device_put, dict(ready)))

    def of_sentences(self, sentences: Sequence[Sequence[str]]) -> list[np.ndarray]:
        """For each, [words + 1, vector]. The last is zeros, for EOS."""
        pieces = [sentence_pieces(self.tokenizer, self.config.bert, words) for words in sentences]
        lengths = [max(map(len, one.values())) for one in pieces]
        rows = max(backend.current().lockstep_rows // 4, 1)
        groups = group_by_length(lengths, len(lengths), rows, _USUAL_WIDTH)
        found = dict(self._pool.map(functools.partial(self._of_batch, rows), pieces, groups))
        return [found[at] for at in range(len(pieces))]

    def _of_batch(self, rows: int, params: Params, group: list[list[Pieces]]) -> list[np.ndarray]:
        is_usual = max(len(part) for row in group for part in row[0].values()) <= _USUAL_WIDTH
        width = _USUAL_WIDTH if is_usual else MAX_QUESTION_TOKENS + 2
        filled = [*group, *[[]] * (rows - len(group))]
        batch = {
            name: pack_sequences([[one[name] for one in row] for row in filled], width)
            for name in group[0][0]
        }
        vectors = _unit_halves(np.asarray(_program(self.config, params, batch)))
        return [
            vectors[at][batch["words"].owner[at] == owner]
            for at, row in enumerate(group)
            for owner in range(len(row))
        ]

    def of_names(self, tokens: Sequence[str]) -> Float[np.ndarray, "tokens vector"]:
        """A predicate's type and its property count equally. What all names share is taken out."""
        names = list(map(_name_parts, tokens))
        sentences = self.of_sentences([list(itertools.chain(*parts)) for parts in names])
        vectors = [
            words[: len(kind)].sum(axis=0) / max(len(kind), 1) + words[len(kind) : -1].mean(axis=0)
            for words, (kind, _) in zip(sentences, names, strict=True)
        ]
        unit = _unit_halves(np.stack(vectors))
        return unit - unit.mean(axis=0)


def sentence_pieces(tokenizer: Tokenizer, sizes: BertConfig, words: Sequence[str]) -> Pieces:
    """What `word_states` reads. Raises InputError for too long a sentence."""
    limit = min(MAX_QUESTION_TOKENS + 2, sizes.max_position_embeddings)
    return word_pieces(tokenizer, words, limit) | {"words": [0] * (len(words) + 1)}


def _name_parts(token: str) -> tuple[list[str], list[str]]:
    """The words of a predicate's domain and type, and of its property. Others have no type."""
    kind, _, last = token[3:].rpartition(".") if token.startswith("ns:") else ("", "", token)
    first, second = (re.findall(r"[^\W_]+", part[:_NAME_CHARACTERS]) for part in (kind, last))
    return first, second or [token[:_NAME_CHARACTERS]]
