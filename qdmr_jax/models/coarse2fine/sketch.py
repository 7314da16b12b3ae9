"""A query's sketch, which fixes its length and all of its tokens but those in slots.

A triple of plain ends, with its full stop, is the one token `predicate@2`. Any other variable,
entity or number is `@1`, and the k words of a string are `@k`.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from qdmr_jax.tasks.cwq import sparql

_PLAIN = re.compile(rf"\?\w+|{sparql.ENTITY}|\d+(?:\.\d+)?")
_SLOTS = re.compile(r"@([1-9]\d{0,2})")
_TRIPLE = "@2"


class Place(NamedTuple):
    """A token of the query, as the sketch sees it."""

    token: str | None  # None for a slot
    origin: int | None  # the sketch's token that stands for this one, if any does


def _is_triple(terms: Sequence[str]) -> bool:
    if len(terms) < 4 or terms[3] != "." or not sparql.is_predicate(terms[1]):
        return False
    return all(map(_PLAIN.fullmatch, (terms[0], terms[2])))


def sketch_of(query: Sequence[str]) -> list[str]:
    terms, sketch, at = sparql.terms(query), [], 0
    while at < len(terms):
        first, *rest = terms[at].split()
        if _is_triple(terms[at : at + 4]):
            sketch.append(terms[at + 1] + _TRIPLE)
            at += 3
        elif len(rest) > 1:
            sketch += [first, f"@{len(rest) - 1}", rest[-1]]
        else:
            sketch += ["@1"] if _PLAIN.fullmatch(first) else [first, *rest]
        at += 1
    return sketch


def places_of(sketch: Sequence[str]) -> list[Place]:
    slot, places = Place(None, None), []
    for at, token in enumerate(sketch):
        if slots := _SLOTS.fullmatch(token):
            places += [slot] * int(slots[1])
        elif token.endswith(_TRIPLE) and sparql.is_predicate(token):
            places += [slot, Place(token.removesuffix(_TRIPLE), at), slot, Place(".", None)]
        else:
            places.append(Place(token, at))
    return places
