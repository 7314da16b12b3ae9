"""The keys of a training config. The loop, each task and each model family declare their own."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Rule(NamedTuple):
    accepts: Callable[[Any], bool]
    wanted: str  # ends the sentence "it must be ..."


def one_of(*choices: str) -> Rule:
    return Rule(lambda value: value in choices, f"one of {', '.join(choices)}")


def between(least: float, most: float) -> Rule:
    return Rule(lambda value: least <= value <= most, f"from {least:,} to {most:,}")


ANYTHING = Rule(lambda _: True, "set")
POSITIVE = Rule(lambda value: 0 < value < math.inf, "above 0")
NOT_NEGATIVE = Rule(lambda value: 0 <= value < math.inf, "0 or more")
BELOW_ONE = Rule(lambda value: 0 <= value < 1, "at least 0 and below 1")


class Option(NamedTuple):
    default: Any  # for a config that leaves the key out
    rule: Rule = ANYTHING
    or_none: type | None = None  # the type of a key that may also be None


Options = Mapping[str, Option]  # by dotted key, as in --config.KEY
