"""The pointer network, as a model family. It writes sub-questions in the question's own words."""

import functools
from collections.abc import Sequence

from ml_collections import ConfigDict

from qdmr_jax.models.cwq_shared.family import CwqBaseline, baseline_options
from qdmr_jax.models.cwq_shared.rows import TARGET, Columns, Example, teacher_forced
from qdmr_jax.models.cwq_shared.vocabulary import EOS, QUESTION, CwqVocabulary
from qdmr_jax.models.pointer_network import network
from qdmr_jax.models.pointer_network.network import COMPOSITION, CONJUNCTION, FIRST_WORD, NO_WORD
from qdmr_jax.models.pointer_network.splits import Split, nearest_split
from qdmr_jax.tasks.cwq.representations import DR


class PointerNetworkModel(CwqBaseline):
    KIND = "pointer_network"
    OPTIONS = baseline_options(word_width=50, pos_width=50, width=512)
    NETWORK = network.PointerNetwork
    CONFIG = network.PointerNetworkConfig
    MARKS = network.MARKS

    @property
    def writes(self) -> str:
        return DR

    @property
    def limit(self) -> int:
        return 4

    @functools.cached_property
    def vocabulary(self) -> CwqVocabulary:
        return CwqVocabulary(self.words, tags=True, copy=False)

    @classmethod
    def written(cls, config: ConfigDict) -> tuple[str, ...]:
        return (DR,)

    def read(self, question: Sequence[str]) -> Columns:
        sentence, marks = self.vocabulary.encode(QUESTION, question), range(NO_WORD, FIRST_WORD)
        return {
            "ids": [*marks, *sentence.ids],
            "tags": [*[0] * len(marks), *sentence.tags],
            "offered": [*range(NO_WORD, FIRST_WORD + len(question)), EOS],
        }

    def targets(self, label: Sequence[str], question: Sequence[str]) -> Example:
        is_composition, i, j = nearest_split(question, label)
        kind = COMPOSITION if is_composition else CONJUNCTION
        return {
            TARGET: teacher_forced([kind, FIRST_WORD + i, NO_WORD if j is None else FIRST_WORD + j])
        }

    def spell(self, tokens: Sequence[int], question: Sequence[str]) -> list[str]:
        kind, i, j = tokens
        split = Split(kind == COMPOSITION, i - FIRST_WORD, None if j == NO_WORD else j - FIRST_WORD)
        return split.decomposition(question)
