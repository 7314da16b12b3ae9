"""Fixed subsets of the training rows, chosen by id so that no seed or row order moves them."""

import collections
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from qdmr_jax.errors import InputError


class _Named(Protocol):
    @property
    def question_id(self) -> str: ...


class _Sourced(_Named, Protocol):
    @property
    def source(self) -> str: ...


_Row = TypeVar("_Row", bound=_Named)
_SourcedRow = TypeVar("_SourcedRow", bound=_Sourced)


def _by_hash(examples: Sequence[_Named], purpose: str) -> list[int]:
    """The examples' indices, in an order that is independent for each purpose."""
    return sorted(
        range(len(examples)),
        key=lambda i: hashlib.sha256(f"{purpose}:{examples[i].question_id}".encode()).digest(),
    )


def split_holdout(
    examples: Sequence[_SourcedRow], mix: Mapping[str, float], size: int = 1000
) -> tuple[list[_SourcedRow], list[_SourcedRow], list[float]]:
    """Returns the training rows, at most `size` held-out rows, and a weight for each of those.

    Sources are held out in proportion to `mix`, but none gives more than a fifth of its rows; the
    others make up for it. The weights sum to 1 and restore `mix` among the sources held out.
    Training rows keep their order. Held-out rows come in hash order, so a prefix is a fair sample.
    """
    order = _by_hash(examples, "holdout")
    by_source = collections.defaultdict(list)
    for index in order:
        by_source[examples[index].source].append(index)
    # A source's rows come due at a pace set by its share, and its first row at once.
    due = sorted(
        (rank / mix[source], source, index)
        for source, indices in by_source.items()
        if mix.get(source, 0) > 0
        for rank, index in enumerate(indices[: len(indices) // 5])
    )
    chosen = {index for _, _, index in due[:size]}
    held_out = [examples[index] for index in order if index in chosen]
    counts = collections.Counter(example.source for example in held_out)
    total = sum(mix[source] for source in counts)
    weights = [mix[e.source] / total / counts[e.source] for e in held_out]
    return [examples[index] for index in sorted(set(order) - chosen)], held_out, weights


def split_by_text(
    examples: Sequence[_Row], text_of: Callable[[_Row], str], size: int
) -> tuple[list[_Row], list[_Row]]:
    """The training rows, and those of a fifth of the texts, at most `size` of them.

    It needs no ids, and rows with the same text stay together.
    """
    texts = sorted(
        set(map(text_of, examples)), key=lambda text: hashlib.sha256(text.encode()).digest()
    )
    chosen = set(texts[: min(len(texts) // 5, size)])
    held_out = [example for example in examples if text_of(example) in chosen]
    return [example for example in examples if text_of(example) not in chosen], held_out


def take_fraction(examples: Sequence[_Row], fraction: float) -> list[_Row]:
    """That share of the rows, at least one, in their order. A smaller share lies in a larger."""
    if not 0 < fraction <= 1:
        raise InputError(f"data.fraction is {fraction}; it must be above 0 and at most 1")
    count = max(1, round(fraction * len(examples)))
    return [examples[index] for index in sorted(_by_hash(examples, "fraction")[:count])]
