"""The named searches."""

import dataclasses
import math

from qdmr_jax.errors import InputError
from qdmr_jax.limits import MAX_BEAM


@dataclasses.dataclass(frozen=True)
class Settings:
    inner: int  # K1
    outer: int  # K2
    margin: float = math.inf  # in nats: a hypothesis further than this behind the best is dropped
    top_k: int = 1
    is_nested: bool = True  # if not, K1 is the width of one beam over the whole graph
    single_beam: int | None = None  # for a model with one beam; if None, its paper's width
    may_rerank: bool = False  # if the model has a reranker
    pool: int = 0  # finished graphs to keep for the reranker, though the margin may leave fewer

    @property
    def kept(self) -> int:
        return max(self.top_k, self.pool)

    def for_reranking(self, margin: float) -> "Settings":
        return dataclasses.replace(self, margin=margin, pool=self.outer)


SEARCHES = {
    "greedy": Settings(1, 1, single_beam=1),
    "fast": Settings(5, 5, margin=1.5, may_rerank=True),  # tuned on held-out rows
    "paper": Settings(5, 5),
    "flat": Settings(5, 5, is_nested=False),
}


def search_settings(name: str, top_k: int = 1, beams: tuple[int, int] | None = None) -> Settings:
    if name not in SEARCHES:
        raise InputError(f"unknown search {name!r}; use one of {', '.join(SEARCHES)}")
    settings = SEARCHES[name]
    if beams is not None:
        if len(beams) != 2 or not all(width in range(1, MAX_BEAM + 1) for width in beams):
            raise InputError(f"the beams must be K1,K2, each from 1 to {MAX_BEAM}, not {beams}")
        inner, outer = map(int, beams)
        settings = dataclasses.replace(settings, inner=inner, outer=outer, single_beam=outer)
    check_top_k(top_k, settings.single_beam or MAX_BEAM)
    return dataclasses.replace(settings, top_k=int(top_k))


def check_top_k(top_k: int, beam: int) -> None:
    if top_k not in range(1, beam + 1):
        raise InputError(
            f"top-k must be from 1 to the beam's width, {beam}, not {top_k!r}; "
            "lower it or widen the beams"
        )
