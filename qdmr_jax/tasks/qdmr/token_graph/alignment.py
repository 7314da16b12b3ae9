"""Gives each step the tokens of the question that its words stand for."""

import itertools
from collections.abc import Sequence

from qdmr_jax.metrics.english.tokenizer import tokenize
from qdmr_jax.metrics.lf.reading import read_step
from qdmr_jax.metrics.lf.synonyms import word_classes
from qdmr_jax.metrics.steps import MARKED_REFERENCE, targets
from qdmr_jax.tasks.qdmr.token_graph.cache import best_pairs
from qdmr_jax.tasks.qdmr.token_graph.matching import Match, Matching
from qdmr_jax.tasks.qdmr.word_classes import word_set

HOW_MANY = (["how", "many"], ["how", "much"])
_FILLERS = word_set(
    "a an the this that these those am is are was were be been being has have had do does did "
    "of for"
)


def step_words(raw_step: str) -> list[str]:
    """In lower case. A reference is one word, which matches nothing."""
    texts = MARKED_REFERENCE.split(raw_step)[::2]
    return [word.lower() for text in texts for word in ("", *tokenize(text))][1:]


def matching_of(question: str, raw_steps: Sequence[str]) -> Matching:
    tokens, classes = [token.lower() for token in tokenize(question)], word_classes(question)
    candidates = []
    for k, step in enumerate(raw_steps):
        for j, word in enumerate(step_words(step)):
            forms = classes.get(word, (word,))
            if found := [Match(k, j, i, t == word) for i, t in enumerate(tokens) if t in forms]:
                candidates.append(found)
    references = [(k, number - 1) for k, step in enumerate(raw_steps) for number in targets(step)]
    return Matching(candidates, references, len(raw_steps))


def aligned_tokens(question: str, raw_steps: Sequence[str]) -> list[set[int]]:
    """The places of each step's tokens. The steps must have a logical form."""
    tokens = [token.lower() for token in tokenize(question)]
    aligned: list[set[int]] = [set() for _ in raw_steps]
    for step, token in best_pairs(matching_of(question, raw_steps)):
        aligned[step].add(token)
    if tokens[:2] in HOW_MANY and read_step(raw_steps[-1]).operator in ("aggregate", "arithmetic"):
        aligned[-1] |= {0, 1}
    return [
        {i for run in _runs(places) if not _FILLERS.issuperset(tokens[i] for i in run) for i in run}
        for places in aligned
    ]


def _runs(places: set[int]) -> list[list[int]]:
    groups = itertools.groupby(enumerate(sorted(places)), lambda pair: pair[1] - pair[0])
    return [[place for _, place in group] for _, group in groups]
