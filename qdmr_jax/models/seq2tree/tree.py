"""A query as a tree, written depth first: each child lies between the two MARKS.

The original nests at parentheses, of which most of CWQ's queries have none. Here a pair of
brackets is a child, and so is a predicate with the terms on its two sides and its full stop.
"""

from collections.abc import Sequence

from qdmr_jax.tasks.cwq import sparql

MARKS = ("<n>", "</n>")

_CLOSING = {"(": ")", "{": "}"}


def _child(terms: Sequence[str]) -> str:
    return " ".join([MARKS[0], *terms, MARKS[1]])


def _with_triples(terms: Sequence[str]) -> list[str]:
    grouped, at = [], 0
    while at < len(terms):
        is_triple = at + 2 < len(terms) and sparql.is_predicate(terms[at + 1])
        size = 3 + (terms[at + 3 : at + 4] == ["."]) if is_triple else 1
        grouped.append(_child(terms[at : at + size]) if is_triple else terms[at])
        at += size
    return grouped


def marked(query: Sequence[str]) -> list[str]:
    """A bracket that has no partner is an ordinary token."""
    terms: list[str] = []
    opened: list[int] = []
    for term in sparql.terms(query):
        if opened and term == _CLOSING[terms[opened[-1]]]:
            at = opened.pop()
            terms[at:] = [_child([terms[at], *_with_triples(terms[at + 1 :]), term])]
            continue
        if term in _CLOSING:
            opened.append(len(terms))
        terms.append(term)
    return " ".join(_with_triples(terms)).split()


def flattened(tree: Sequence[str]) -> list[str]:
    return [token for token in tree if token not in MARKS]
