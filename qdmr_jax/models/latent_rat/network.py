"""CopyNet with relation-aware layers after BERT, and the loss that teaches the relations."""

import dataclasses
from collections.abc import Mapping

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from qdmr_jax.backbones.bert_words import word_states
from qdmr_jax.batching.packing import Packed
from qdmr_jax.layers.attention import KeysValues
from qdmr_jax.layers.dense import Dense
from qdmr_jax.models.copynet.network import CopyNet, CopyNetConfig
from qdmr_jax.models.latent_rat.examples import NO_EDGE, NO_PAIR, Batch, Graphs
from qdmr_jax.models.latent_rat.relations import Relation, RelationAwareEncoder


@dataclasses.dataclass(frozen=True, kw_only=True)
class LatentRatConfig(CopyNetConfig):
    """A relation is as wide as a head."""

    classes: int  # the tags, and no edge
    layers: int = 4
    heads: int = 8


class LatentRat(CopyNet):
    config: LatentRatConfig

    def setup(self) -> None:
        super().setup()
        config = dataclasses.replace(self.config, lora_rank=0)  # only BERT has adapters
        self.key_relation, self.value_relation = (
            Relation(config, config.width // config.heads) for _ in range(2)
        )
        self.key_classifier, self.value_classifier = (
            Dense(config.classes, config.dtype) for _ in range(2)
        )
        self.relation_aware = RelationAwareEncoder(config, config.heads, config.layers)

    def relations(self, states: Array, words: Packed, train: bool) -> KeysValues:
        """rK and rV."""
        noise = words if train else None
        return KeysValues(self.key_relation(states, noise), self.value_relation(states, noise))

    def encode(
        self, batch: Mapping[str, Packed], train: bool = False
    ) -> Float[Array, "rows words width"]:
        states, words = word_states(self.bert, batch, train), batch["words"]
        return self.relation_aware(states, self.relations(states, words, train), words, train)

    def graph_loss(self, graphs: Graphs, train: bool = False) -> Float[Array, ""]:
        """The two classifiers' mean cross-entropy, summed over the pairs by their weights."""
        states = word_states(self.bert, graphs.sequences, train)
        keys, values = self.relations(states, graphs.sequences["words"], train)
        gold = jnp.maximum(graphs.classes, NO_EDGE)
        of_keys, of_values = (
            optax.softmax_cross_entropy_with_integer_labels(logits, gold)
            for logits in (self.key_classifier(keys), self.value_classifier(values))
        )
        by_row = jnp.sum((of_keys + of_values) / 2, axis=(1, 2), where=graphs.classes != NO_PAIR)
        return (by_row * graphs.pair_weight).sum()

    def __call__(
        self, batch: Batch, train: bool = False, graph_weight: float = 1.0
    ) -> Float[Array, ""]:
        loss = super().__call__(batch.sequences, train)
        return loss + graph_weight * self.graph_loss(batch.graphs, train) if batch.graphs else loss
