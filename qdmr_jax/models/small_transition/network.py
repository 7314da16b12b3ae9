"""The decider of the transition parser, over a BERT and a few new decoder layers.

A pretrained decoder knows how to copy, and a new one is slow to learn it. So cross-attention also
sees plain embeddings: each key has the token before its position, and each value the token at it.
`params.py` starts the first layer so that it finds the last word written, and fetches the next.
"""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from qdmr_jax.backbones.bart import Bart, Input
from qdmr_jax.backbones.bert import Bert, BertConfig
from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import KeysValues
from qdmr_jax.layers.transformer import DecoderLayer
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.incremental import IncrementalDecider

EMBEDDING_SPREAD = 0.05  # of the decoder's tied embedding; it bounds the first logits


@dataclasses.dataclass(frozen=True)
class SmallConfig(ModelConfig):
    """`bart` holds the sizes of both halves."""

    is_light: ClassVar[bool] = True

    interaction: str = "none"
    level: str = "low"  # the one that it writes, of the two that its weights may know

    @property
    def bert(self) -> BertConfig:
        sizes = self.bart
        return BertConfig(
            sizes.vocab_size,
            sizes.d_model,
            sizes.encoder_layers,
            sizes.encoder_attention_heads,
            sizes.encoder_ffn_dim,
            sizes.max_position_embeddings,
        )


class ReversedInput(Input):
    """Reverses the features, or a tied output layer would start by repeating its input."""

    def __call__(self, embedded: Array, position: Array, noise: Packed | None) -> Array:
        return super().__call__(embedded[..., ::-1], position, noise)


class BertWithDecoder(Bart):
    config: SmallConfig

    def setup(self) -> None:
        sizes = self.config.bart
        self.bert, self.decoder_input = Bert(self.config), ReversedInput(self.config)
        self.centre = self.param("centre", jax.nn.initializers.zeros, (sizes.d_model,))
        self.decoder = [
            DecoderLayer(self.config, sizes.decoder_attention_heads, sizes.decoder_ffn_dim)
            for _ in range(sizes.decoder_layers)
        ]

    def embed(self, tokens: Int[Array, "*batch"]) -> Float[Array, "*batch width"]:
        """BERT's embeddings, less what they have in common, and all of one length."""
        centred = self.bert.embed(tokens) - jax.lax.stop_gradient(self.centre)
        return (
            EMBEDDING_SPREAD * centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-12)
        )

    def encode(self, source: Packed, train: bool = False) -> Float[Array, "rows length three"]:
        """The token before, BERT's state, and the token itself, side by side."""
        tokens = self.embed(source.ids) / EMBEDDING_SPREAD
        before = jnp.where(source.position[..., None] > 0, jnp.roll(tokens, 1, axis=1), 0)
        return jnp.concatenate([before, self.bert(source, train), tokens], axis=-1)

    def source_keys_values(self, encoded: Float[Array, "*batch three"]) -> list[KeysValues]:
        width = self.config.width
        return [
            layer.cross_attention.keys_values(encoded[..., :-width], encoded[..., width:])
            for layer in self.decoder
        ]


class SmallDecider(IncrementalDecider):
    BACKBONE = "small", BertWithDecoder
