"""Phrases that mark an operator, which the rules' first pass may not cut or isolate."""

import collections
import functools
from collections.abc import Sequence

_BARE_AGGREGATES = (
    "biggest|fewer|first|higher|highest|larger|largest|last|least|less|longer|longest|lower|lowest"
    "|max|maximum|min|minimum|more|most|shorter|shortest|smaller|smallest|sum|total"
)
BARE_AGGREGATES = frozenset(_BARE_AGGREGATES.split("|"))
SUPERLATIVES = "biggest|highest|largest|least|longest|lowest|most|shortest|smallest"

# A space at either end means that the phrase wants a word on that side.
_PHRASES = {
    "AGGREGATE": "number of |average |avg |mean |true |false |" + _BARE_AGGREGATES,
    "GROUP": "for each ",
    "COMPARATIVE": "contain |end with |ends with |equal to |has |have |higher than |include "
    "|larger than |less than |lower than |more than |not |same as |smaller than |start with "
    "|starts with |where |at least|at most|begin|equal|higher|larger|less|lower|more|same as"
    "|smaller|the same",
    "SUPERLATIVE": SUPERLATIVES,
    "UNION": " and | or | , ",
    "INTERSECTION": "both| and |by both |in both |of both ",
    "DISCARD": "besides |not in ",
    "SORT": "order by |ordered by |sorted by ",
    "BOOLEAN": "are |if |is | any",
    "ARITHMETIC": "difference|division|multiplication|sum",
    "FILTER": " adjacent | behind | between | close | closer | closest | in front | infront "
    "| left | next to | right | that are | that is | blocked| blocking| cover| hidden| near| next"
    "| obscur| obstruct| reflect| touch",
}


@functools.cache
def _by_first_word(exempt: str) -> dict[str, list[tuple[list[str], bool, bool]]]:
    phrases = {phrase for row in _PHRASES.values() for phrase in row.split("|")}
    index = collections.defaultdict(list)
    for phrase in phrases.difference(_PHRASES.get(exempt, "").split("|")):
        words = phrase.split()
        index[words[0]].append((words, phrase.startswith(" "), phrase.endswith(" ")))
    return dict(index)


def blocks(words: Sequence[str], start: int, end: int, exempt: str = "") -> bool:
    """Whether a phrase, other than the exempt operator's, protects words[start..end]."""
    index = _by_first_word(exempt)
    # No phrase has more than two words, so only those at the span's ends can matter.
    for at in (start - 1, start, end - 1, end):
        if not 0 <= at < len(words):
            continue
        for phrase, wants_left, wants_right in index.get(words[at], ()):
            last = at + len(phrase) - 1
            if list(words[at : last + 1]) != phrase:
                continue
            if (
                (at, last) == (start, min(end, len(words) - 1))
                or at < start <= last
                or at <= end < last
                or (wants_left and at == start > 0)
                or (wants_right and last == end < len(words) - 1)
            ):
                return True
    return False
