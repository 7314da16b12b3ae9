"""The pointer-generator, as a model family. It writes queries, or sub-questions."""

from collections.abc import Sequence
from typing import Any, ClassVar

from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.packing import PADDING
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.params import Params, variables
from qdmr_jax.models.cwq_shared.family import CwqBaseline, baseline_options
from qdmr_jax.models.cwq_shared.rows import TARGET, Batch, Example, teacher_forced
from qdmr_jax.models.pointer_generator.network import PointerGenerator, PointerGeneratorConfig
from qdmr_jax.options import Option, Options, one_of
from qdmr_jax.tasks.cwq.representations import DR, LF


class PointerGeneratorModel(CwqBaseline):
    KIND = "pointer_generator"
    OPTIONS: ClassVar[Options] = {
        **baseline_options(word_width=128, width=256),
        "model.writes": Option(LF, one_of(LF, DR)),
    }
    NETWORK = PointerGenerator
    CONFIG = PointerGeneratorConfig
    BEAM = 4
    LENGTH_PENALTY = 1.0  # close to the original's ranking, by the mean over tokens

    @property
    def writes(self) -> str:
        return self.config.writes

    @classmethod
    def written(cls, config: ConfigDict) -> tuple[str, ...]:
        return (config.model.writes,)

    def targets(self, label: Sequence[str], question: Sequence[str]) -> Example:
        return {TARGET: teacher_forced(self.vocabulary.encode(self.writes, label, question).target)}

    def summed_loss(self, params: Params, batch: Batch, options: ConfigDict) -> Array:
        """Eq. 7: an example's loss is the mean over its tokens."""
        tokens = batch[TARGET].tokens
        log_probs: Any = self.NETWORK(self.config).apply(variables(params), batch)
        lengths = same_owner(tokens, tokens).sum(axis=-1)
        return -(log_probs / lengths).sum(where=tokens.owner != PADDING)
