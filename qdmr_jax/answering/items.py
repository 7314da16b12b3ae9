"""A step's answer while a graph runs: its items, and the earlier items that each came from."""

import dataclasses
import re
from collections.abc import Iterable, Mapping

from qdmr_jax.answering.plan import REFERENCE
from qdmr_jax.answering.values import normalised, read_amount


@dataclasses.dataclass(frozen=True)
class Item:
    text: str
    # By step: "1975" came from "Jaws". This is how "#1 where #2 is lowest" finds the film.
    origins: Mapping[int, str] = dataclasses.field(default_factory=dict)

    def agrees_with(self, other: "Item") -> bool:
        return all(other.origins.get(step, text) == text for step, text in self.origins.items())


@dataclasses.dataclass(frozen=True)
class Value:
    items: tuple[Item, ...]
    is_list: bool = True
    emptied_by: int | None = None  # the step whose empty answer left this one empty

    @classmethod
    def of(cls, text: str) -> "Value":
        return cls((Item(text),), is_list=False)

    @property
    def texts(self) -> list[str]:
        """The items, with a name once however many items led to it. Numbers all count."""
        first: dict[str, Item] = {}
        return [
            item.text
            for item in self.items
            if first.setdefault(normalised(item.text), item).origins == item.origins
            or read_amount(item.text)
        ]

    @property
    def answer(self) -> str | list[str]:
        return self.texts if self.is_list else self.items[0].text

    @property
    def only(self) -> str | None:
        """The text, if there is just one."""
        return self.items[0].text if len(distinct(self.items)) == 1 else None

    @property
    def is_itemised(self) -> bool:
        """False for one string that may hold several things, such as "Gull and Tern"."""
        return self.is_list or not re.search(r"[,;\n]\s|\n| and | or ", self.items[0].text)


Values = Mapping[int, Value]


def chosen(items: Iterable[Item]) -> Value:
    """The winners of a contest: a string if there is one, and a list after a tie."""
    winners = tuple(items)
    return Value(winners, is_list=len(distinct(winners)) != 1)


def distinct(items: Iterable[Item]) -> list[Item]:
    first: dict[str, Item] = {}
    return [item for item in items if first.setdefault(normalised(item.text), item) is item]


def paired(subjects: Value, attributes: Value) -> list[tuple[Item, Item]] | None:
    """Each subject with each attribute that is its own; None if their origins do not tell."""
    if not attributes.items:
        return []
    origins = [item.origins for item in (*subjects.items, *attributes.items)]
    shared = set(origins[0]).intersection(*origins)
    told_apart = {tuple(item.origins[step] for step in shared) for item in subjects.items}
    if not shared or (len(told_apart) == 1 and subjects.only is None):
        return None
    return [(s, a) for s in subjects.items for a in attributes.items if s.agrees_with(a)]


def joined(texts: Iterable[str]) -> str:
    texts = list(texts)
    return ("; " if any("," in text for text in texts) else ", ").join(texts)


def part_as_value(part: int | str | None, answers: Values) -> Value | None:
    """An operator's part: an earlier answer, or words that stand for themselves."""
    if isinstance(part, int):
        return answers[part]
    return Value.of(part) if part and not REFERENCE.search(part) else None
