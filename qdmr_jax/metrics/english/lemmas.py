"""Lemmas by suffix rules, with a table of the words that the rules get wrong."""

from collections.abc import Container

_NOUN = (("s", ""), ("ses", "s"), ("xes", "x"), ("ches", "ch"), ("shes", "sh"), ("ies", "y"))
_VERB = (("s", ""), ("ies", "y"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", ""))
_ADJECTIVE = (("er", ""), ("est", ""), ("er", "e"), ("est", "e"))
_RULES = {"NNS": _NOUN, "VBZ": _VERB, "JJR": _ADJECTIVE}

# Tags that are lemmatised alike share their exceptions.
_FAMILY = {"VBD": "VBZ", "VBG": "VBZ", "VBN": "VBZ", "JJS": "JJR"}


def exception_key(word: str, tag: str) -> str:
    """The word's key in the table of exceptions."""
    return f"{_FAMILY.get(tag, tag)} {word}"


def regular_lemma(word: str, tag: str, known: Container[str]) -> str:
    """The first rule's form that is a known word, or else the first rule's, or else the word."""
    rules = _RULES.get(_FAMILY.get(tag, tag), ())
    forms = [word.removesuffix(old) + new for old, new in rules if word.endswith(old)]
    return next((form for form in forms if form in known), forms[0] if forms else word) or word
