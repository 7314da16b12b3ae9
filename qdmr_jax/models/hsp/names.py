"""What pretrained vectors add to HSP. The paper has none of this.

Each token of the vocabulary has the vector of its name: for `ns:film.actor.film`, that of the words
"film actor film". So a predicate that is rare in training is near its relatives from the start, and
near the words that ask for it.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import MASKED
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.matmul import product
from qdmr_jax.models.hsp.config import HspConfig

NAME_VECTORS = "names/vectors"
_GAIN = 8.0  # the vectors have about unit length, which is small beside embeddings and logits


class Matches(NamedTuple):
    """What does not change while a sequence is written."""

    embeddings: Float[Array, "words width"]
    similarity: Float[Array, "rows question words"]


class Names(nn.Module):
    config: HspConfig

    def setup(self) -> None:
        config, init = self.config, nn.initializers.lecun_normal()
        shape = (config.vocabulary_size, config.vector_width)
        self.vectors = self.param("vectors", nn.initializers.zeros, shape)
        self.dropout = Dropout(config.dropout)
        self.of_word, self.of_name, self.wanted, self.query = (
            Dense(config.width, config.dtype, kernel_init=init) for _ in range(4)
        )
        self.trust = Dense(1, config.dtype)

    def embed_question(self, vectors: Array, noise: Packed | None) -> Array:
        return self.of_word(self.dropout(_GAIN * vectors, noise))

    def matches(self, question: Float[Array, "rows question vector"]) -> Matches:
        names = jax.lax.stop_gradient(self.vectors)  # stored with the weights, but never trained
        similarity = product("rqv,wv->rqw", question, names, self.config.dtype)
        return Matches(self.of_name(_GAIN * names), similarity)

    def logits(
        self,
        states: Float[Array, "rows length width"],
        memory: Float[Array, "rows memory width"],
        is_seen: Bool[Array, "rows #length memory"],
        matches: Matches,
    ) -> Float[Array, "rows length words"]:
        """Two terms to add to Eq. 2's. The question is the last part of the memory.

        One is learnt from the names. The other is a name's likeness to the attended words.
        """
        dtype, scale = self.config.dtype, self.config.width**-0.5
        question = slice(-matches.similarity.shape[1], None)
        learnt = product("rtd,wd->rtw", self.wanted(states) * scale, matches.embeddings, dtype)
        scores = product("rtd,rqd->rtq", self.query(states) * scale, memory[:, question], dtype)
        attention = jax.nn.softmax(jnp.where(is_seen[..., question], scores, MASKED))
        weights = attention * _GAIN * (1 + self.trust(states) * scale)
        return learnt + product("rtq,rqw->rtw", weights, matches.similarity, dtype)
