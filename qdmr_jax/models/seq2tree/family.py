"""Seq2Tree, as a model family."""

from collections.abc import Sequence

from qdmr_jax.models.cwq_shared.family import CwqBaseline, baseline_options, reversed_question
from qdmr_jax.models.cwq_shared.rows import Columns, Example
from qdmr_jax.models.seq2tree import tree
from qdmr_jax.models.seq2tree.network import Seq2Tree


class Seq2TreeModel(CwqBaseline):
    KIND = "seq2tree"
    OPTIONS = baseline_options(word_width=200, width=200)
    NETWORK = Seq2Tree
    MARKS = tree.MARKS

    @property
    def limit(self) -> int:
        return 2 * super().limit  # a node has two marks, and at least two tokens of its own

    def read(self, question: Sequence[str]) -> Columns:
        return reversed_question(super().read(question))

    def targets(self, label: Sequence[str], question: Sequence[str]) -> Example:
        return super().targets(tree.marked(label), question)

    def spell(self, tokens: Sequence[int], question: Sequence[str]) -> list[str]:
        return tree.flattened(super().spell(tokens, question))
