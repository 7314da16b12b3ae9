"""The names in a text, which tie a query to a passage and one passage to the next."""

import bisect
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from qdmr_jax.answering import english
from qdmr_jax.answering.values import normalised

# An initial, a word without its "'s", or a mark.
_TOKEN = re.compile(r"[^\W\d]\.|\w+(?:-\w+|['\u2019](?![sS]\b)\w+)*|\S")
_PARTICLES = {"of", "the", "de", "du", "da", "di", "del", "la", "van", "von", "der", "ibn", "bin"}
_NOT_NAMES = english.FUNCTION_WORDS | english.PRONOUNS | english.MONTHS
# In a text's shape, N is a capitalised word, p a particle, and "." the end of a sentence.
_NAME = re.compile(r"N(?:p{0,2}N)*")
_STEM = 4  # letters, enough to match "director" with "directed"


class Passage(NamedTuple):
    title: str
    text: str

    @classmethod
    def of(cls, text: str, metadata: Mapping[str, Any]) -> "Passage":
        """With no title in its metadata, a passage is taken to be about the name that opens it."""
        if isinstance(title := metadata.get("title"), str) and title.strip():
            return cls(title, text)
        tokens, shape = _shaped(text.lstrip('# "“\n').partition("\n")[0])
        name = re.match(rf"p?{_NAME.pattern}", shape)
        return cls(" ".join(token[0] for token in tokens[: name.end()]) if name else "", text)


def named(titles: Iterable[str], text: str) -> set[str]:
    """The titles that the text gives as whole names. "Anne of Cleves" does not name "Cleves"."""
    tokens, shape = _shaped(text)
    places, words = _words(token[0] for token in tokens)
    spans = []
    for title in set(titles):
        _, wanted = _words(_TOKEN.findall(re.sub(r"(?i)^the | \([^()]*\)$", "", title)))
        for at in range(len(words) if wanted else 0):
            if words[at] != wanted[0] or words[at : at + len(wanted)] != wanted:
                continue
            start, end = places[at], places[at + len(wanted) - 1] + 1
            is_long = len(wanted) > 1
            has_capital = not text[tokens[start].start() : tokens[end - 1].end()].islower()
            # A rank may stand before a full name, as in "President Abraham Lincoln".
            before = re.search("Np+$" if is_long else "Np*$", shape[max(0, start - 3) : start])
            is_part = before or re.match("p{0,2}N", shape[end : end + 3])
            if not is_part and (has_capital or (is_long and text[1:].islower())):
                spans.append((start, end, title))
    extents = {(start, end) for start, end, _ in spans}
    return {
        title
        for start, end, title in spans
        if not any(a <= start and end <= b and b - a > end - start for a, b in extents)
    }


def candidates(question: str, passage: Passage) -> list[str]:
    """The passage's names that could answer the question, those nearest to its words first."""
    tokens, shape = _shaped(passage.text)
    known = set(_words(_TOKEN.findall(f"{question} {passage.title}"))[1])
    stems = {w[:_STEM] for w in _TOKEN.findall(question) if w.islower() and w not in _NOT_NAMES}
    cues = [at for at, token in enumerate(tokens) if token[0][:_STEM].lower() in stems]
    found = []
    for name in _NAME.finditer(shape):
        start, end = name.span()
        text = passage.text[tokens[start].start() : tokens[end - 1].end()]
        if not start or known.issuperset(_words(_TOKEN.findall(text))[1]):
            continue
        # A lone capital may only open a sentence, and a person is introduced by a full name.
        if end - start > 1 or not (shape[start - 1] == "." or question.startswith("Who ")):
            near = cues[max(0, bisect.bisect_left(cues, start) - 1) : bisect.bisect(cues, end) + 1]
            distances = (start - cue if cue < start else cue - end + 1 for cue in near)
            found.append((min(map(abs, distances), default=0), start, text))
    return list(dict.fromkeys(text for *_, text in sorted(found)))


def _shaped(text: str) -> tuple[list[re.Match[str]], str]:
    def letter(word: str) -> str:
        if word.lower() in _PARTICLES:
            return "p"
        if word[0].isupper() and word.lower() not in _NOT_NAMES:
            return "N"
        return "." if word in ".!?:" else "-"

    tokens = list(_TOKEN.finditer(text))
    return tokens, "".join(letter(token[0]) for token in tokens)


def _words(tokens: Iterable[str]) -> tuple[list[int], list[str]]:
    """The tokens that are not marks: their places, and their spellings without case or accents."""
    words = {at: normalised(token) for at, token in enumerate(tokens) if token[0].isalnum()}
    return list(words), list(words.values())
