"""Steps that return things: selections, filters, projections and relations."""

import lemminflect

from nlvr2.program import Module, require
from nlvr2.statement import ARTICLES, BE, NUMBERS, Statement

_PREPOSITION_LIST = """
    above against along alongside among amid around at atop behind below beneath beside between
    by for from in inside into near next of on onto outside over through to toward towards under
    underneath with without
"""
_PREPOSITIONS = set(_PREPOSITION_LIST.split())
_LINKS = BE | {"that", "which", "and", ","}
_HAVING = {"with", "has", "have"}
_NOT_IN_NOUNS = _LINKS | {*NUMBERS, "single", "no", "least", "each", "all", "other", "it", "them"}
_INPUTS = {"find": 0, "filter": 1, "project": 1, "with_relation": 2, "discard": 2}


class Steps:
    """A graph in the making. A step that is asked for twice is written once."""

    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self.texts: list[str] = []

    def add(self, text: str) -> str:
        if text not in self.texts:
            self.texts.append(text)
        return f"#{self.texts.index(text) + 1}"


class Things:
    """Writes the steps of one clause, whose subject is looked for in `image` if there is one."""

    def __init__(self, steps: Steps, subject: Module, image: str | None = None) -> None:
        self._add, self._statement, self._image = steps.add, steps.statement, image
        while subject.inputs:
            subject = subject.inputs[0]
        self._subject = subject

    def write(self, module: Module) -> str:
        require(_INPUTS.get(module.name) == len(module.inputs), "unsupported module")
        if module.name == "find":
            is_placed = self._image and (module == self._subject or module.is_in_image)
            return self._add(self._noun(module) + (f" in {self._image}" if is_placed else ""))
        source = self.write(module.inputs[0])
        if module.name == "project":
            return self._add(f"{self._noun(module)} of {source}")
        if module.name == "discard":
            dropped = self.write(module.inputs[1])
            require(module.inputs[1].inputs[:1] == module.inputs[:1], "garbled negation")
            require(self._statement.use_pattern(r"\b(do(es)? )?not\b|\bwithout\b"), "no negation")
            return self._add(f"{source} besides {dropped}")
        if self._describes_part(module):
            part = module.inputs[1]
            return self._add(f"{source} where {self.write(part.inputs[0])} {self.predicate(part)}")
        span = self._span(module)
        first = self._statement.word(span[0])
        is_bare = (
            span[0] > module.noun().words[0]
            and not self._follows_be(span)
            and len(span) + len(module.inputs) > 2
            and (first in _PREPOSITIONS or (len(module.inputs) == 2 and first.endswith("ing")))
        )
        if is_bare:
            return self._add(f"{source} {self._phrase(module)}")
        return self._add(f"{source} that {self.predicate(module)}")

    def predicate(self, module: Module) -> str:
        """What a filter or relation says of its subject, with a finite verb."""
        phrase = self._phrase(module)
        return phrase if self._is_finite(module) else f"{self.be(module)} {phrase}"

    def is_main_verb(self, module: Module) -> bool:
        if module.name not in ("filter", "with_relation") or self._describes_part(module):
            return False
        span = self._span(module)
        before = {self._statement.word(span[0] - back) for back in (1, 2)}
        has_verb = self._follows_be(span) or self._is_finite(module)
        return has_verb and not before & {"that", "which", "there"}

    def be(self, module: Module) -> str:
        noun = self._noun(module.noun()).split(" of ")[0].split()[-1]
        lemmas = lemminflect.getAllLemmas(noun, "NOUN").get("NOUN")
        is_plural = noun not in lemmas[:1] if lemmas else noun.endswith("s")
        return "are" if is_plural or noun in ("people", "men", "women") else "is"

    def _describes_part(self, module: Module) -> bool:
        """True of "dog with an open mouth", which is written "#1 where #2 is open"."""
        if module.name != "with_relation" or len(module.inputs) != 2:
            return False
        owner, part = module.inputs
        if part.name != "filter" or [inner.name for inner in part.inputs] != ["project"]:
            return False
        if part.inputs[0].inputs != (owner,):
            return False
        return self._statement.use(self._span(module)) in _HAVING

    def _follows_be(self, span: range) -> bool:
        return self._statement.word(span[0] - 1) in BE

    def _is_finite(self, module: Module) -> bool:
        span = self._span(module)
        first = self._statement.word(span[0])
        if span[0] < module.noun().words[0] or self._follows_be(span) or first in _PREPOSITIONS:
            return False
        if self._statement.word(span[0] + 1) == "-" or first in ("side", "back", "close"):
            return False
        lemmas = lemminflect.getAllLemmas(first)
        is_present = any(
            first == verb or first.endswith("s") for verb in lemmas.get("VERB", ())
        ) and first not in ("set", "cut", "spread")
        return first == "can" or (is_present and "ADJ" not in lemmas)

    def _phrase(self, module: Module) -> str:
        span = self._span(module)
        words = self._statement.use(span)
        if module.name == "filter":
            is_cut_short = words.split()[-1] in {"of", "with", "to", "at", "has", "have"}
            require(not is_cut_short, "garbled filter")
            require(not set(span) & module.inputs[0].all_words(), "words used twice")
            return words
        subject, other = (side.noun().words[0] for side in module.inputs)
        require(subject < span[0] and span[-1] < other, "relation out of order")
        return f"{words} {self.write(module.inputs[1])}"

    def _noun(self, module: Module) -> str:
        span = self._run(module.words, _LINKS | ARTICLES | {"of", "its", "their"}, {"of"})
        words = [self._statement.word(index) for index in span]
        is_clean = not _NOT_IN_NOUNS & set(words) and not any(map(str.isdigit, words))
        require(is_clean and not (_PREPOSITIONS - {"of"}) & set(words), "garbled noun")
        return self._statement.use(span)

    def _span(self, module: Module) -> range:
        word = self._statement.word
        if module.name == "filter":
            return self._run(module.words, _LINKS | ARTICLES)
        if any(word(index) not in _LINKS for index in module.words):
            return self._run(module.words, _LINKS, ARTICLES)
        # A relation without words is the word before its object.
        own = module.inputs[1].all_words() - module.inputs[0].all_words()
        index = min((i for i in own if word(i) not in _LINKS), default=0) - 1
        while word(index) in ARTICLES | {"its", "their"}:
            index -= 1
        require(word(index) in _HAVING | {"in", "on", "wearing"}, "a module lacks its words")
        return range(index, index + 1)

    def _run(self, indices: tuple[int, ...], lead: set[str], tail: set[str] | None = None) -> range:
        """The unbroken run of words that the indices point at, less stray words at its ends."""
        word = self._statement.word
        kept = [index for index in indices if word(index) not in _LINKS | ARTICLES]
        while kept and word(kept[0]) in lead:
            kept.pop(0)
        while kept and word(kept[-1]) in (tail or ()):
            kept.pop()
        require(kept and word(kept[-1]), "a module lacks its words")
        span = range(kept[0], kept[-1] + 1)
        gaps = {word(index) for index in span if index not in indices}
        require(gaps <= ARTICLES | {"-", "its", "their", "and", "of"}, "scattered words")
        edges = {word(span[0] - 1), word(span[0]), word(span[-1]), word(span[-1] + 1)}
        require("-" not in edges, "half of a hyphenated word")
        require(not set(span) & self._statement.place_words, "an image taken for a thing")
        require(not {"image", "images"} & set(map(word, span)), "an image taken for a thing")
        return span
