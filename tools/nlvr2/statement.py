"""What a statement says of images and amounts, and which of its words the steps have used."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from nlvr2.program import require

BE = {"is", "are"}
ARTICLES = {"a", "an", "the"}
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve thirteen"
NUMBERS = _NUMBERS.split()
_SMALL_WORDS = ", . there that which and its their of total while"
_FILLERS = BE | ARTICLES | set(_SMALL_WORDS.split())
_EMPTY_PHRASE = r"\b(in total|in all|shown|visible|can be seen|pictured|present|of them)\b"

_IMAGE = r"(?:image|picture|photo)s?"
_SHOWS = r"(?:show|contain|feature|include|depict|display)s?|has|have"
_PLACES = {
    "together": rf"(?:the )?combined {_IMAGE}|the (?:pair of |two )?images|across both images",
    "side": rf"(?:the )?(?:(?:left|right) {_IMAGE}|{_IMAGE} (?:on|to) the (?:left|right))",
    "some": rf"at least (?:one|1) (?:of the )?{_IMAGE}",
    "one": rf"(?:(?:exactly |only )?(?:one|1) (?:of the )?|an ){_IMAGE}",
    "each": rf"(?:each|every) (?:of the )?{_IMAGE}",
    "both": rf"both (?:of the )?{_IMAGE}",
    "other": rf"the other(?: {_IMAGE}|(?= (?:{_SHOWS})))",
}
_ANY_PLACE = "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PLACES.items())
_PLACE = re.compile(rf"\b(?:in |on )?(?:{_ANY_PLACE})(?: (?:{_SHOWS}))?\b")
_BOUNDS = {
    "at least": "at least",
    "atleast": "at least",
    "no less than": "at least",
    "no fewer than": "at least",
    "or more": "at least",
    "at most": "at most",
    "no more than": "at most",
    "not more than": "at most",
    "or fewer": "at most",
    "or less": "at most",
    "more than": "higher than",
    "less than": "lower than",
    "fewer than": "lower than",
}
_VAGUE = {
    "single": "equal to one",
    "lone": "equal to one",
    "no": "equal to zero",
    "none": "equal to zero",
    "pair of": "equal to two",
    "multiple": "at least two",
    "several": "at least two",
}
_AMOUNT = re.compile(
    rf"(?<!- )\b(?:(?P<before>{'|'.join(_BOUNDS)}) |exactly |only |just )?"
    rf"(?:(?P<number>{'|'.join(NUMBERS)}|\d+)(?: (?P<after>or more|or fewer|or less)| single)?"
    rf"|(?:a )?(?P<vague>{'|'.join(_VAGUE)}))\b(?! -)"
)


class Mention(NamedTuple):
    text: str
    words: range
    kind: str = ""


class Statement:
    def __init__(self, text: str) -> None:
        self.words: list[str] = re.findall(r"\w+|[^\w\s]", text.lower())[1:]
        # Programs count these marks in more than one way, so their indices cannot be trusted.
        require(not {"'", '"', "/", "(", ";"} & set(self.words), "awkward punctuation")
        self.text = " ".join(self.words)
        self.used: set[int] = set()
        self.places = [
            Mention(match[kind], self._covered(match), kind)
            for match in _PLACE.finditer(self.text)
            for kind in _PLACES
            if match[kind]
        ]
        self.place_words = {index for place in self.places for index in place.words}

    def _covered(self, match: re.Match[str]) -> range:
        start = self.text.count(" ", 0, match.start())
        return range(start, start + len(match[0].split()))

    def word(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def use(self, indices: Iterable[int]) -> str:
        indices = list(indices)
        self.used.update(indices)
        return " ".join(map(self.word, indices)).replace(" - ", "-")

    def use_pattern(self, pattern: str) -> bool:
        matches = list(re.finditer(pattern, self.text))
        for match in matches:
            self.use(self._covered(match))
        return bool(matches)

    def amount(self, noun: int) -> str | None:
        """The amount that stands before a noun, as a condition such as "at least two"."""
        for match in reversed(list(_AMOUNT.finditer(self.text))):
            words = self._covered(match)
            between = set(map(self.word, range(words.stop, noun)))
            if words.stop > noun or set(words) & (self.used | self.place_words):
                continue
            if between & (BE | {"a", "an", "has", "have", "with", "in", "on"}):
                return None
            self.use(words)
            if match["vague"]:
                require(not match["before"], "unclear amount")
                return _VAGUE[match["vague"]]
            return f"{_BOUNDS.get(match['before'] or match['after'], 'equal to')} {match['number']}"
        return None

    def unused_words(self) -> list[str]:
        self.use_pattern(_EMPTY_PHRASE)
        return [
            word
            for index, word in enumerate(self.words)
            if index not in self.used | self.place_words and word not in _FILLERS
        ]
