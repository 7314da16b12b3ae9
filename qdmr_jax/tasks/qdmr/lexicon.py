"""The words that a decomposition may use: its question's (V_q) and a constant lexicon (V_const)."""

import collections
import functools
import logging
import re
from collections.abc import Iterable, Sequence

from qdmr_jax.limits import MAX_EXTRA_WORDS
from qdmr_jax.tasks.qdmr.graph import REFERENCE, Graph
from qdmr_jax.tasks.qdmr.word_forms import inflections_of, lemmas_of

logger = logging.getLogger(__name__)

# The words that BREAK's crowd workers could use for any question.
_LISTED = """
    , 100 a and any are at besides both by date did difference distinct division each elevation
    equal false flights for from has have height higher highest how hundred if in is larger least
    less lower lowest more most multiplication not number objects of on one or population price
    same as size smaller sorted sum than that the there those to true two was what when where
    which who with zero
"""
BREAK_WORDS = frozenset(_LISTED.split())

_ATOM = re.compile(r"\w+|\W")
_LONGEST_PART = 5  # in atoms, as in "H.G.Wells"; bounds the work on text that is all punctuation


def _parts(word: str) -> set[str]:
    """The word, cut at punctuation in every way: "Ann's" gives "Ann", "'s", "Ann's" and so on."""
    atoms = _ATOM.findall(word)
    runs = {
        "".join(atoms[start : start + length])
        for start in range(len(atoms))
        for length in range(1, _LONGEST_PART + 1)
    }
    whole = {word, re.sub(r"^\W+|\W+$", "", word), word.rstrip("?.,")}
    return (runs | whole) - {""}


@functools.lru_cache(maxsize=2**11)
def _inflections(word: str) -> set[str]:
    lemmas = {lemma for found in lemmas_of(word).values() for lemma in found}
    if not lemmas and word.isalpha() and len(word) > 2:
        return {word.removesuffix("s") if word.endswith("s") else word + "s"}
    return {form for lemma in lemmas for forms in inflections_of(lemma).values() for form in forms}


@functools.lru_cache(maxsize=2**11)
def _variants(word: str) -> frozenset[str]:
    variants = set()
    for part in _parts(word):
        variants |= {part, part.lower(), part[0].upper() + part[1:]}
        variants.update(*map(_inflections, {part, part.lower()}))
    # These would read as syntax. A literal "#1" can still be written, as "#" and "1".
    return frozenset(
        variant
        for variant in variants
        if len(variant.split()) == 1 and ";" not in variant and not REFERENCE.search(variant)
    )


def question_words(question: str) -> set[str]:
    """V_q: the question's words, with their parts, case variants and inflections."""
    return set().union(*map(_variants, question.split()))


def graph_words(graph: Graph) -> set[str]:
    """The words of a graph's steps, references aside."""
    return {word for step in graph.steps for word in step.split() if not REFERENCE.search(word)}


def constant_lexicon(pairs: Iterable[tuple[str, Graph]], min_count: int) -> tuple[str, ...]:
    """V_const: BREAK's words, and those that `min_count` graphs use but their questions lack."""
    counts = collections.Counter(
        word for question, graph in pairs for word in graph_words(graph) - question_words(question)
    )
    frequent = {word for word, count in counts.items() if count >= min_count}
    return tuple(sorted(frequent.union(BREAK_WORDS)))


def grown_lexicon(lexicon: Sequence[str], pairs: Sequence[tuple[str, Graph]]) -> tuple[str, ...]:
    """A model's lexicon, and every word of these graphs.

    Past the limit on new words, the rarest of those that were only ever copied are left out.
    """
    needed = {word for text, graph in pairs for word in graph_words(graph) - question_words(text)}
    needed.difference_update(lexicon)
    counts = collections.Counter(word for _, graph in pairs for word in graph_words(graph))
    copied = sorted(counts.keys() - needed - set(lexicon), key=lambda word: (-counts[word], word))
    room = max(MAX_EXTRA_WORDS - len(needed), 0)
    if left_out := copied[room:]:
        logger.info(
            "Left %d rare words, such as %r, out of the lexicon; a step may still copy them from "
            "its question",
            len(left_out),
            left_out[0],
        )
    return tuple(sorted({*lexicon, *needed, *copied[:room]}))
