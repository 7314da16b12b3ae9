"""Hierarchical semantic parsing (section 3.3): a chain of parsing units.

Each stage encodes what the stage before it wrote, or the question. Its decoder attends over this
and all the earlier encodings, and may copy from one of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.batching.packing import PADDING
from qdmr_jax.layers import kv_cache
from qdmr_jax.layers.attention import Attention, KeysValues, PackedReader, causal_mask, same_owner
from qdmr_jax.layers.copying import NextWord
from qdmr_jax.layers.dense import Dense
from qdmr_jax.models.cwq_shared.vocabulary import TAGS, UNK
from qdmr_jax.models.hsp.config import HspConfig
from qdmr_jax.models.hsp.examples import Source, StageBatch
from qdmr_jax.models.hsp.names import Matches, Names
from qdmr_jax.models.hsp.parsing_unit import Decoder, Encoder, Memory, fuse
from qdmr_jax.search.lockstep import BeamRows

WORD_EMBEDDING = "embedder/words"


def _uniform(key: Array, shape: tuple[int, ...]) -> Array:
    return jax.random.uniform(key, shape, minval=-0.1, maxval=0.1)


def _sinusoids(position: Int[Array, "*batch"], width: int) -> Float[Array, "*batch width"]:
    angles = position[..., None] * 1e-4 ** (jnp.arange(width) // 2 * 2 / width)
    return jnp.where(jnp.arange(width) % 2, jnp.cos(angles), jnp.sin(angles))


class Embedder(nn.Module):
    """A word and its part of speech, projected to the model's width, and its position."""

    config: HspConfig

    @nn.compact
    def __call__(self, ids: Array, tags: Array, position: Array) -> Float[Array, "*batch width"]:
        config = self.config
        parts = [self.param("words", _uniform, (config.vocabulary_size, config.word_width))[ids]]
        if config.pos_width:
            parts.append(self.param("tags", _uniform, (len(TAGS), config.pos_width))[tags])
        init = nn.initializers.lecun_normal()
        project = Dense(config.width, config.dtype, kernel_init=init, name="project")
        embedded = project(jnp.concatenate(parts, axis=-1)) * config.width**0.5
        return embedded + _sinusoids(position, config.width)


class Context(NamedTuple):
    """What a stage's search reads, once for each question however many beams it has."""

    memory: Memory
    layers: list[KeysValues]
    offered: Int[Array, "questions source"]
    matches: Matches | None


class _BeamReader(NamedTuple):
    """Reads the cache for [questions, beams] as for so many rows."""

    history: kv_cache.HistoryReader

    def __call__(self, layer: Attention, queries: Array, source: KeysValues) -> Array:
        return self.history(layer, *_as_rows((queries, source))).reshape(queries.shape)


def _as_rows(tree: kv_cache.T) -> kv_cache.T:
    return jax.tree.map(lambda part: jax.lax.collapse(part, 0, 2), tree)


class Hsp(nn.Module):
    config: HspConfig

    def setup(self) -> None:
        self.embedder = Embedder(self.config)
        self.encoders = [Encoder(self.config) for _ in self.config.stages]
        self.decoders = [Decoder(self.config) for _ in self.config.stages]
        self.names = Names(self.config)  # used only with pretrained vectors, as `Matches` are

    def _matches(self, question: Source) -> Matches | None:
        return self.names.matches(question.vectors) if self.config.vector_width else None

    def _encode(
        self, sources: Sequence[Source], matches: Matches | None, train: bool = False
    ) -> list[Memory]:
        memories = []
        for encode, (one, tags, _, vectors) in zip(self.encoders, sources, strict=False):
            embedded, noise = self.embedder(one.ids, tags, one.position), one if train else None
            if vectors is not None:
                embedded += self.names.embed_question(vectors, noise)
            elif matches:
                embedded += matches.embeddings[one.ids]
            memories.append(encode(embedded, one, noise))
        return memories

    def _embed_written(self, ids: Array, position: Array, matches: Matches | None) -> Array:
        embedded = self.embedder(ids, jnp.zeros_like(ids), position)
        return embedded + matches.embeddings[ids] if matches else embedded

    def _next_word(self, stage: int, states: Array, context: Context, is_seen: Array) -> NextWord:
        memory, _, offered, matches = context
        more = self.names.logits(states, memory.states, is_seen, matches) if matches else 0.0
        return self.decoders[stage].next_word(states, memory, is_seen, offered, more)

    def _context(
        self, sources: Sequence[Source], encoded: Sequence[Memory], matches: Matches | None
    ) -> Context:
        """For the stage that reads the last of `encoded`."""
        copied = self.config.copied_sequence(stage := len(encoded) - 1)
        memory = fuse(encoded, copied)
        layers = self.decoders[stage].keys_values(memory)
        return Context(memory, layers, sources[copied].offered, matches)

    def __call__(self, batch: Sequence[StageBatch], train: bool = False) -> list[NextWord]:
        """Each stage's distributions, under teacher forcing and from the gold earlier stages."""
        sources, matches = [stage.source for stage in batch], self._matches(batch[0].source)
        encoded, next_words = self._encode(sources, matches, train), []
        for index, (_, previous, *_) in enumerate(batch):
            context = self._context(sources, encoded[: index + 1], matches)
            is_seen = same_owner(previous, context.memory.tokens)
            states, _ = self.decoders[index](
                self._embed_written(previous.ids, previous.position, matches),
                [PackedReader(causal_mask(previous), previous, None)] * self.config.layers,
                context.layers,
                PackedReader(is_seen, context.memory.tokens, None),
                previous if train else None,
            )
            next_words.append(self._next_word(index, states, context, is_seen))
        return next_words

    def context(self, sources: Sequence[Source]) -> Context:
        """For the stage that reads the last of these. A row holds one question's."""
        matches = self._matches(sources[0])
        return self._context(sources, self._encode(sources, matches), matches)

    def step(
        self, stage: int, context: Context, past: Sequence[KeysValues], rows: BeamRows
    ) -> tuple[Float[Array, "questions beams extended"], list[KeysValues]]:
        """The log-probabilities of the next word (Eq. 6), and the rows' records for the cache."""
        decoder, memory = self.decoders[stage], context.memory
        ids = jnp.where(rows.token < self.config.vocabulary_size, rows.token, UNK)
        span = kv_cache.Span(_as_rows(rows.history), jnp.full(ids.size, rows.position))
        is_seen = (memory.tokens.owner != PADDING)[:, None]
        states, written = decoder(
            self._embed_written(ids, rows.position, context.matches),
            [_BeamReader(kv_cache.HistoryReader(layer, span)) for layer in past],
            context.layers,
            PackedReader(is_seen, memory.tokens, None),
            None,
        )
        next_word = self._next_word(stage, states, context, is_seen)
        records = kv_cache.to_stored(_as_rows(written), self.config.dtype)
        return next_word.log_probs(), records


def summed_loss(
    next_words: Sequence[NextWord],
    batch: Sequence[StageBatch],
    weights: Sequence[float],
    smoothing: float,
) -> Float[Array, ""]:
    """Eq. 10 over Eq. 9, summed over the examples. The smoothing applies to P_vocab."""
    total = jnp.zeros(())
    for next_word, stage, weight in zip(next_words, batch, weights, strict=True):
        gold = next_word.log_prob(stage.target)
        smoothed = (1 - smoothing) * gold + smoothing * next_word.vocabulary.mean(axis=-1)
        total -= weight * (smoothed * stage.weight).sum()
    return total
