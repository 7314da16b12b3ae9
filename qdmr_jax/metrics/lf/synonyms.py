"""The words that LF-EM equates: fixed synonyms, and inflections of the question's words."""

import functools
import re

import lemminflect

from qdmr_jax.metrics.english.tokenizer import tokenize

_SYNONYMS = (
    "bigger biggest higher highest larger largest last longer longest max maximum more most",
    "earlier earliest fewer fewest first least less lower lowest min minimum shorter shortest "
    "smaller smallest",
    "average avg mean",
    "sum total",
    "multiplication multiply",
    "decline difference",
    "divide division",
    "0 zero",
    "1 one",
    "2 two",
    "100 hundred",
    "equal equals same",
    "contain contains include includes",
    "begin begins start starts",
    "end ends",
    "besides discard not",
    "order ordered sort sorted",
    "elevation height",
    "which who",
    ", and both",
    "either or",
    "any there",
)
_FIXED_CLASSES = {word: frozenset(row.split()) for row in _SYNONYMS for word in row.split()}
# The dictionary gives these no number, or not the one that the reference's inflector gives.
_OTHER_NUMBER = {
    "is": "are",
    "was": "were",
    "has": "have",
    "does": "do",
    "this": "these",
    "that": "those",
    "it": "they",
    "its": "their",
    "his": "their",
    "an": "some",
    "person": "people",
    "people": "person",
}


@functools.lru_cache(maxsize=64)
def word_classes(question: str) -> dict[str, frozenset[str]]:
    """The class of each word that has one."""
    classes = dict(_FIXED_CLASSES)
    for token in set(tokenize(question)):
        forms = _forms(token)
        merged = forms.union(*[classes[form] for form in forms if form in classes])
        classes.update(dict.fromkeys(merged, merged))
    return classes


@functools.lru_cache(maxsize=1 << 16)
def _forms(token: str) -> frozenset[str]:
    """The token in both numbers, and its lemma. A dictionary stands in for the token's tag."""
    word = token.lower()
    lemmas = {kind: found[0] for kind, found in lemminflect.getAllLemmas(word).items()}
    forms = {word, _other_number(word, lemmas)}
    # The reference's lemmatiser knows no capitalised word, and a noun is seldom tagged as a verb.
    if token == word:
        if "VERB" in lemmas and ("NOUN" not in lemmas or word.endswith(("ing", "ed"))):
            forms.add(lemmas["VERB"])
        if "ADJ" in lemmas and "NOUN" not in lemmas and word.startswith(lemmas["ADJ"][:-1]):
            forms.add(lemmas["ADJ"])
    return frozenset(forms)


def _other_number(word: str, lemmas: dict[str, str]) -> str:
    if word in _OTHER_NUMBER:
        return _OTHER_NUMBER[word]
    if lemmas.get("NOUN", word) != word:
        return lemmas["NOUN"]
    if re.search(r"[^siu]s$", word):
        return re.sub(r"(?:(?<=ch|sh|ss)e|(?<=x)e)?s$", "", re.sub("(?<=..)ies$", "ys", word))
    plurals = lemminflect.getAllInflections(word, "NOUN").get("NNS", ())
    regular = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", word)) + "s"
    return next((plural for plural in plurals if plural != word), regular)
