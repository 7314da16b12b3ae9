"""A stand-in for `Parser` that needs no JAX. Run this file to get the command with it."""

import sys

import qdmr_jax
from qdmr_jax import Decomposition, Step


class FakeParser:
    """Its one step is the question. It refuses an empty one, and stops at `interrupt_at`."""

    result_type = Decomposition
    batch_size = 2
    interrupt_at = None

    def __init__(self, path):
        self.fingerprint = str(path)

    @classmethod
    def load(cls, path=None, **_):
        return cls(path)

    def parse_batch(self, questions, search, top_k, *, words=None, **_):
        if self.interrupt_at in questions:
            raise KeyboardInterrupt
        return [self._parse(" ".join(question.split()), words or ()) for question in questions]

    def _parse(self, question, words):
        if not question:
            return Decomposition(question_text="", error="the question is empty")
        return Decomposition(
            question_text=question,
            decomposition=f"return {question}",
            log_prob=-1.0,
            confidence=0.5,
            steps=(Step(question, (), "select", -1.0),),
            omitted=tuple(words),
        )


if __name__ == "__main__":
    from qdmr_jax.cli.main import main

    qdmr_jax.Parser = FakeParser
    sys.exit(main())
