"""Joins the hits of a question and of its steps into one list."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from qdmr_jax.answering.names import Passage, named

Hit = TypeVar("Hit")


class Ranking(NamedTuple, Generic[Hit]):
    likely: Sequence[Hit]
    spare: Sequence[Hit] = ()  # these wait for every other search's likely hits

    @property
    def hits(self) -> list[Hit]:
        return [*self.likely, *self.spare]


def ranked(query: str, hits: Sequence[Hit], passage: Callable[[Hit], Passage]) -> Ranking[Hit]:
    """Puts first the best hit for each title that the query names.

    Such a search has found its subject, so its hits on other subjects are spare, but for the best.
    """
    titles = [passage(hit).title for hit in hits]
    subjects = named(titles, query)
    if not subjects:
        return Ranking(hits)
    first = sorted(map(titles.index, subjects))
    order = dict.fromkeys([*first, *range(len(hits))])
    return Ranking(
        [hits[at] for at in order if at == 0 or titles[at] in subjects],
        [hits[at] for at in order if at > 0 and titles[at] not in subjects],
    )


def credited(ranking: Ranking[Hit], answer: str, passage: Callable[[Hit], Passage]) -> Ranking[Hit]:
    """Moves up the first hit that holds the answer: to the top, or behind the search's subject."""
    hits, likely = ranking.hits, len(ranking.likely)
    source = next((at for at, hit in enumerate(hits) if answer in passage(hit).text), 0)
    if source:
        hits.insert(1 if ranking.spare else 0, hits.pop(source))
        likely += source >= likely
    return Ranking(hits[:likely], hits[likely:])


def fuse(
    whole: Sequence[Hit],
    steps: Iterable[Sequence[Ranking[Hit]]],
    leads: Sequence[Sequence[Hit]],
    key: Callable[[Hit], Hashable],
    passage: Callable[[Hit], Passage],
) -> list[Hit]:
    """Every list's best hit, then every list's second, and so on, each passage once.

    `steps` holds, for each step in order, the hits of each of its searches. Summing reciprocal
    ranks would favour a passage that is middling for all steps, but each step needs its own.
    One more list has the hits whose titles the best hits name. `leads` count only towards that.
    """
    lists: list[Sequence[Hit]] = []
    spare: list[Sequence[Hit]] = []
    used: set[Hashable] = set()
    for searches in steps:
        spare.append(_in_turn([search.spare for search in searches], key))
        # The passage that named a director also matches the question about that director.
        likely = _in_turn([search.likely for search in searches], key)
        hits = [hit for hit in likely if key(hit) not in used]
        used.update(map(key, hits[:1]))
        lists.append(hits)
    # Later steps go first: they look for what the whole question does not name.
    lists = [whole, *reversed(lists)]
    best = _in_turn([hits[:1] for hits in lists], key)
    others = _in_turn([*leads, *lists, *spare], key)
    titles = {passage(hit).title for hit in others} - {passage(hit).title for hit in best}
    links = {title for hit in best for title in named(titles, passage(hit).text)}
    linked = [hit for hit in others if passage(hit).title in links]
    chosen = set(map(key, best))
    rest = [[hit for hit in hits if key(hit) not in chosen] for hits in (linked, *lists)]
    return _in_turn([[*best, *_in_turn(rest, key), *_in_turn(spare[::-1], key)]], key)


def _in_turn(lists: Sequence[Sequence[Hit]], key: Callable[[Hit], Hashable]) -> list[Hit]:
    first: dict[Hashable, Hit] = {}
    for hit in itertools.chain.from_iterable(itertools.zip_longest(*lists)):
        if hit is not None:
            first.setdefault(key(hit), hit)
    return list(first.values())
