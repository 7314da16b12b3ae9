"""Seq2Seq, as a model family."""

from collections.abc import Sequence

from qdmr_jax.models.cwq_shared.family import CwqBaseline, baseline_options, reversed_question
from qdmr_jax.models.cwq_shared.rows import Columns
from qdmr_jax.models.lstm_seq2seq.network import Seq2Seq


class Seq2SeqModel(CwqBaseline):
    KIND = "lstm_seq2seq"
    OPTIONS = baseline_options(word_width=200, width=200)
    NETWORK = Seq2Seq

    def read(self, question: Sequence[str]) -> Columns:
        return reversed_question(super().read(question))
