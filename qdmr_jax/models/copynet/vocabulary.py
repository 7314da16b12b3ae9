"""A graph as words, and words as entries of the vocabulary, extended by the question's own."""

import collections
import itertools
import re
from collections.abc import Iterable, Sequence

from qdmr_jax.errors import InputError
from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.tasks.qdmr.graph import REFERENCE, Graph

START, UNKNOWN, COPY, END, SEPARATOR, FIRST_WORD = range(6)
MAX_TOKENS = 200  # of a graph, with END

_AROUND_REFERENCES = re.compile(r"(#[0-9]+)")
_INSIDE_WORD = re.compile(r"[\w-]{2}")


def step_words(step: str) -> list[str]:
    """Cut as a question is, so that its words can be copied. A reference is one word."""
    parts = _AROUND_REFERENCES.split(step)
    return [
        word for at, part in enumerate(parts) for word in ([part] if at % 2 else tokenize(part))
    ]


def count_words(graphs: Iterable[Graph], min_count: int) -> tuple[str, ...]:
    """A reference is kept however rare it is, since it cannot be copied."""
    steps = (step for graph in graphs for step in graph.steps)
    counts = collections.Counter(word for step in steps for word in step_words(step))
    kept = (word for word in counts if counts[word] >= min_count or REFERENCE.fullmatch(word))
    return tuple(sorted(kept))


class Vocabulary:
    """A question's word that is not among `words` has the entry `size` + its first position."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words, self.size = words, FIRST_WORD + len(words)
        self._entries = {word: entry for entry, word in enumerate(words, FIRST_WORD)}

    def entries(self, words: Iterable[str], question: Sequence[str]) -> list[int]:
        def copied(word: str) -> int:
            return self.size + question.index(word) if word in question else UNKNOWN

        return [self._entries.get(word) or copied(word) for word in words]

    def target(self, graph: Graph, question: Sequence[str]) -> list[int]:
        steps = [self.entries(step_words(step), question) for step in graph.steps]
        target = [*(entry for step in steps for entry in (SEPARATOR, *step)), END][1:]
        if len(target) > MAX_TOKENS:
            raise InputError(
                f"the decomposition has {len(target)} tokens and the limit is {MAX_TOKENS}; "
                "shorten it"
            )
        return target

    def text(self, entries: Sequence[int], question: str) -> str:
        """BREAK's text for a target without its END. It may not be a valid graph."""
        asked, joints = tokenize(question), _joints(question)

        def written(entry: int) -> str:
            if entry == SEPARATOR:
                return ";return"
            if entry < self.size:
                return self._words[entry - FIRST_WORD]
            # What is copied is text, even where it looks like BREAK's syntax.
            return REFERENCE.sub(r"# \1", asked[entry - self.size]).replace(";", ",")

        pairs = itertools.pairwise(["return", *map(written, entries)])
        return "return" + "".join(("" if pair in joints else " ") + pair[1] for pair in pairs)


def _joints(question: str) -> set[tuple[str, str]]:
    """Neighbours that were cut from one word, such as "8pm" or "non-stop". So is any "id"."""
    pairs = (
        pair for word in ("id", *question.split()) for pair in itertools.pairwise(tokenize(word))
    )
    return {(left, right) for left, right in pairs if _INSIDE_WORD.fullmatch(left[-1] + right[0])}
