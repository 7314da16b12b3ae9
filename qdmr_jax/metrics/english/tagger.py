"""The stand-in for en_core_web_sm 2.1.0, fitted to that model's labels by tools/tagger."""

import collections
import functools
import gzip
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qdmr_jax.metrics.english import lemmas, network
from qdmr_jax.metrics.english.tokens import Word

# Scores depend on the tables, so a refit needs a new number.
NAME = "qdmr-jax tagger 1 (imitates spaCy en_core_web_sm 2.1.0)"
TABLES = Path(__file__).parent / "tables"

_BATCH_TOKENS = 1024
_LONGEST_PIECE = 256  # Scoring heads takes memory in the square of the length.
_REMEMBERED_STEPS = 200_000


class Tagger:
    """Analyses masked steps, and remembers its answers."""

    def __init__(self, folder: Path) -> None:
        lexicon = json.loads(gzip.decompress((folder / "lexicon.json.gz").read_bytes()))
        self._tags: list[str] = lexicon["tags"]
        self._exceptions: dict[str, str] = lexicon["lemmas"]
        self._rows = {word: row for row, word in enumerate(lexicon["words"], start=1)}
        self._weights = {}
        for file in ("words.npz", "network.npz"):
            with np.load(folder / file, allow_pickle=False) as arrays:
                for name in arrays:
                    if not name.endswith("_scale"):
                        # In float64, so that a step's batch neighbours cannot tip a near tie.
                        self._weights[name] = arrays[name] * arrays[f"{name}_scale"].astype(float)
        self._features = functools.lru_cache(1 << 16)(
            functools.partial(network.word_features, rows=self._rows)
        )
        self._answers: dict[str, tuple[Word, ...]] = {"": ()}

    def __call__(self, text: str) -> tuple[Word, ...]:
        answer = self._answers.get(text)
        if answer is not None:
            return answer
        words = text.split(" ")
        return tuple(
            word._replace(head=start + word.head)
            for start in range(0, len(words), _LONGEST_PIECE)
            for word in self._analyse([" ".join(words[start : start + _LONGEST_PIECE])])[0]
        )

    def prepare(self, texts: Iterable[str]) -> None:
        """Analyses many steps together, which is several times faster than one at a time."""
        by_length = collections.defaultdict(list)
        for text in sorted(set(texts).difference(self._answers)):
            if (length := text.count(" ") + 1) <= _LONGEST_PIECE:
                by_length[length].append(text)
        for length, group in by_length.items():
            size = _BATCH_TOKENS // length
            for start in range(0, len(group), size):
                self._analyse(group[start : start + size])

    def _analyse(self, texts: list[str]) -> list[tuple[Word, ...]]:
        steps = [text.split(" ") for text in texts]
        features = np.array([[self._features(word) for word in step] for step in steps])
        tags, modifiers, heads = network.scores(np, self._weights, features)
        choices = tags.argmax(-1).tolist(), (modifiers > 0).tolist(), heads.argmax(-1).tolist()
        answers = [tuple(map(self._word, *step)) for step in zip(steps, *choices, strict=True)]
        if len(self._answers) > _REMEMBERED_STEPS:
            self._answers = {"": ()}
        self._answers.update(zip(texts, answers, strict=True))
        return answers

    def _word(self, text: str, tag_index: int, is_modifier: bool, head: int) -> Word:
        tag = self._tags[tag_index]
        exception = self._exceptions.get(lemmas.exception_key(text, tag))
        lemma = exception or lemmas.regular_lemma(text, tag, self._rows)
        return Word(lemma, tag, is_modifier, head)


@functools.cache
def shipped() -> Tagger:
    """The tagger whose tables come with the package."""
    return Tagger(TABLES)
