"""BERT, four small networks, and biaffine scorers for edges and for their tags."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from qdmr_jax.backbones.bert import Bert
from qdmr_jax.backbones.bert_words import word_states
from qdmr_jax.batching.packing import PADDING, Packed
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.dense import Dense
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.matmul import product
from qdmr_jax.models.bert_family import BertArchitecture

_xavier = nn.initializers.xavier_uniform()
_EDGE_LOG_ODDS = -4.5  # about one pair in a hundred is an edge
_Dense = functools.partial(Dense, kernel_init=_xavier)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BiaffineConfig(BertArchitecture):
    classes: int  # of edges: a tag, or several joined by "&"
    parts_of_speech: int
    pos_width: int
    head_width: int
    head_layers: int
    short_markers: bool
    input_dropout: float
    shared_dropout: float
    scaled_scores: bool = False
    edge_bonus: float = 0.0  # to each edge's log-odds, when parsing

    @property
    def score_scale(self) -> float:
        """Unscaled, one step of Adam on U's width x width entries can move a score by tens."""
        return self.head_width**-0.5 if self.scaled_scores else 1.0


class Roles(NamedTuple):
    """Each token in each of its four roles: [rows, words, head_width]."""

    edge_source: Array
    edge_target: Array
    tag_source: Array
    tag_target: Array


def _as_one_position(noise: Packed | None) -> Packed | None:
    """For dropout with one mask for all of an example's positions."""
    return noise and noise._replace(position=jnp.zeros_like(noise.position))


class Role(nn.Module):
    config: BiaffineConfig

    @nn.compact
    def __call__(self, states: Array, noise: Packed | None) -> Array:
        config = self.config
        for _ in range(config.head_layers):
            states = nn.elu(_Dense(config.head_width, config.dtype)(states))
        return Dropout(config.shared_dropout)(states, _as_one_position(noise))


class Biaffine(nn.Module):
    """A batch has the sequences of `word_states`, whose "words" are parts of speech."""

    config: BiaffineConfig

    def setup(self) -> None:
        config, width = self.config, self.config.head_width
        self.bert = Bert(config, config.unadapted_layers)
        self.pos = self.param("pos", _xavier, (config.parts_of_speech, config.pos_width))
        self.input_dropout = Dropout(config.input_dropout)
        self.shared_dropout = Dropout(config.shared_dropout)
        self.role = [Role(config) for _ in Roles._fields]
        self.edge = _Dense(width + 1, config.dtype, use_bias=False)
        start = nn.initializers.constant(_EDGE_LOG_ODDS if config.scaled_scores else 0.0)
        self.edge_bias = self.param("edge_bias", start, (1,))
        self.tag = _Dense(config.classes * width, config.dtype, use_bias=False)

    def roles(self, batch: Mapping[str, Packed], train: bool = False) -> Roles:
        words = batch["words"]
        noise = words if train else None
        states = jnp.concatenate([word_states(self.bert, batch, train), self.pos[words.ids]], -1)
        states = self.shared_dropout(self.input_dropout(states, noise), _as_one_position(noise))
        return Roles(*(role(states, noise) for role in self.role))

    def edge_logits(self, roles: Roles) -> Float[Array, "rows sources targets"]:
        """[p; 1] U [q; 1] + b."""
        p, q = (jnp.concatenate([x, jnp.ones_like(x[..., :1])], -1) for x in roles[:2])
        scaled = self.edge(p * self.config.score_scale)
        return product("rid,rjd->rij", scaled, q, "float32") + self.edge_bias

    def _by_class(self, f: Float[Array, "rows n width"]) -> Float[Array, "rows n classes width"]:
        """f U_t, for each class t."""
        return self.tag(f * self.config.score_scale).reshape(*f.shape[:-1], self.config.classes, -1)

    def __call__(
        self, batch: Mapping[str, Packed]
    ) -> tuple[Float[Array, "rows sources targets"], Float[Array, "rows sources targets classes"]]:
        """The log-odds of each edge, and the log-probability of each class, given the edge."""
        roles = self.roles(batch)
        by_class = self._by_class(roles.tag_source)
        tags = product("ritd,rjd->ritj", by_class, roles.tag_target, "float32").swapaxes(2, 3)
        return self.edge_logits(roles), jax.nn.log_softmax(tags)

    def losses(self, batch: Mapping[str, Packed]) -> Float[Array, " rows"]:
        """Summed over all pairs, and over gold edges: the "sources", "targets" and "classes".

        Without BERT's dropout there is none at all, as validation expects.
        """
        roles = self.roles(batch, train=self.config.dropout > 0)
        words, classes = batch["words"], batch["classes"]
        is_edge = classes.owner != PADDING
        is_own = same_owner(classes, words) & is_edge[..., None]
        sources, targets = (
            (is_own & (batch[end].ids[..., None] == words.position[:, None])).astype(jnp.float32)
            for end in ("sources", "targets")
        )
        gold = jnp.einsum("rei,rej->rij", sources, targets)
        is_pair = same_owner(words, words) & (words.owner != PADDING)[..., None]
        edge_losses = optax.sigmoid_binary_cross_entropy(self.edge_logits(roles), gold)
        f = product("rew,rwd->red", sources, roles.tag_source, "float32")
        g = product("rew,rwd->red", targets, roles.tag_target, "float32")
        logits = (self._by_class(f) * g[:, :, None]).sum(axis=-1)
        tag_losses = optax.softmax_cross_entropy_with_integer_labels(logits, classes.ids)
        return edge_losses.sum(axis=(1, 2), where=is_pair) + tag_losses.sum(axis=1, where=is_edge)
