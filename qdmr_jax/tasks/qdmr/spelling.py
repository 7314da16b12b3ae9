"""Gives words that a step copied from the question the question's own spacing and punctuation."""

import re
from collections.abc import Sequence

# A reference is one token, so that the digit of "#1" is never taken for a copied word.
_STEP_TOKEN = re.compile(r"#\d+|[^\W_]+")
_WORD = re.compile(r"[^\W_]+")
_SPLIT_CLITIC = re.compile(r"(?<=[^\W_]) +(?=(?:n['\u2019]t|['\u2019](?:s|re|ve|ll|d|m))\b)")
_NEGATED_STEM = re.compile(r"([^\W_]+)n['\u2019]t\b")
_QUOTES = '"“”'
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
# Matched on a question's shape, where any capital is "A". A date's numbers are no name's words.
_NAME_WORD = r"(?:A[^\W_]*(?:['\u2019](?:t|re|ve|ll|d|m)\b)?|\d+(?=:))"
_NAME_GAP = r"(?:['\u2019]s)?[ ,:!&./*+'\u2019-]{1,3}(?:(?:of|the|and|in|a) ){0,2}"
_NAME = re.compile(rf"\b{_NAME_WORD}(?:{_NAME_GAP}{_NAME_WORD})+")


def respell(step: str, question: str) -> str:
    """The step, with what stands between two copied words as the question has it.

    "Oh Billy , Behave" becomes "Oh Billy, Behave". No word is added, dropped or changed, and
    references stay as they are. Double quotes are not brought back, since BREAK leaves them out.
    """
    if not _SPLIT_CLITIC.search(question):
        step = _SPLIT_CLITIC.sub("", step)
    return _with_gaps_of(question, step)


def respell_names(steps: Sequence[str], question: str) -> tuple[str, ...]:
    """Like `respell`, but only inside names, so that the rest keeps BREAK's own spacing."""
    shape = "".join("A" if letter.isupper() else letter for letter in question)
    for found in _NAME.finditer(shape):
        name = question[found.start() : found.end()]
        if not name.replace(" ", "").isalnum():
            steps = [_with_gaps_of(name, _joined_negations(name, step)) for step in steps]
    return tuple(steps)


def _joined_negations(name: str, step: str) -> str:
    """BREAK splits "Don't" inside a word, as "Do n't", where there is no gap to restore."""
    for stem in _NEGATED_STEM.findall(name):
        step = re.sub(rf"\b({stem}) +(?=n['\u2019]t\b)", r"\1", step)
    return step


def _with_gaps_of(question: str, step: str) -> str:
    asked, written = list(_WORD.finditer(question)), list(_STEP_TOKEN.finditer(step))
    places = _align([word[0].lower() for word in written], [word[0].lower() for word in asked])
    parts = [step[: written[0].start()] if written else step]
    for index, word in enumerate(written):
        is_last = index + 1 == len(written)
        gap = step[word.end() : None if is_last else written[index + 1].start()]
        if (place := places[index]) is not None:
            end = asked[place + 1].start() if place + 1 < len(asked) else None
            source = question[asked[place].end() : end]
            if not is_last and places[index + 1] == place + 1:
                gap = _between(gap, source, word[0], written[index + 1][0])
            else:
                gap = _after_run(gap, source)
        parts += [word[0], gap]
    respelled = "".join(parts)
    # Half a pair of brackets would be worse than none.
    return (
        respelled
        if _unclosed(respelled) <= _unclosed(step)
        else _without_new_brackets(respelled, step)
    )


def _align(written: list[str], asked: list[str]) -> list[int | None]:
    """Each written word's place in the question, taking the longest runs from the left."""
    places: list[int | None] = []
    while (start := len(places)) < len(written):
        best: list[int | None] = []
        for first in (place for place, word in enumerate(asked) if word == written[start]):
            run: list[int | None] = []
            for place, word in zip(range(first, len(asked)), written[start:], strict=False):
                if asked[place] != word:
                    break
                run.append(place)
            best = max(best, run, key=len)
        places += best or [None]
    return places


def _between(gap: str, source: str, left: str, right: str) -> str:
    """What goes between two words that are neighbours in the question too."""
    if any(mark in gap or mark in source for mark in "#;"):  # BREAK's own syntax
        return gap
    source = re.sub(r"\s+", " ", "".join(c for c in source if c not in _QUOTES or c in gap))
    marks, source_marks = (text.replace(" ", "").replace("\u2019", "'") for text in (gap, source))
    if marks == source_marks:
        return source if source and marks else gap
    if not set(marks) <= set(source_marks):
        return gap
    # Lost marks come back inside a word or a name. Elsewhere they belong to the sentence.
    is_name = not left.islower() and not right.islower()
    is_quote = re.search(r" ['\u2018]|['\u2019] ", source) and not is_name
    return source if (" " not in source or is_name) and not is_quote else gap


def _after_run(gap: str, source: str) -> str:
    """Closes up the marks that end a copied run, as in "C + +" and "15 %"."""
    attached = re.match(r"[^\s,;#]*", source)
    for length in range(len(attached[0]) if attached else 0, 0, -1):
        spaced = re.match("".join(" *" + re.escape(mark) for mark in source[:length]), gap)
        if spaced:
            return source[:length] + gap[spaced.end() :]
    return gap


def _unclosed(text: str) -> int:
    return sum(abs(text.count(left) - text.count(right)) for left, right in _BRACKETS.items())


def _without_new_brackets(respelled: str, step: str) -> str:
    for bracket in (*_BRACKETS, *_BRACKETS.values()):
        if bracket not in step:
            respelled = re.sub(f" ?{re.escape(bracket)} ?", " ", respelled)
    return respelled
