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
    hsp_beam: int = 16


SEARCHES = {
    "greedy": Settings(1, 1, hsp_beam=1),
    "fast": Settings(5, 5, margin=1.5),  # tuned on held-out rows; see docs/results.md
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
        settings = dataclasses.replace(settings, inner=inner, outer=outer, hsp_beam=outer)
    if top_k not in range(1, settings.outer + 1):
        raise InputError(
            f"top-k must be from 1 to the outer beam, {settings.outer}, not {top_k!r}; "
            "lower it or widen the beams"
        )
    return dataclasses.replace(settings, top_k=int(top_k))
