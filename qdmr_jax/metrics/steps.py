"""The reference evaluators' reading of BREAK's text, which every metric starts from."""

import functools
import re
from collections.abc import Sequence
from typing import Protocol

from qdmr_jax.errors import InputError

# Several times BREAK's longest decomposition. They bound the time that one row can take.
MAX_STEPS = 100
MAX_CHARACTERS = 5000

SEPARATOR = " @@SEP@@ "
# Python refuses to read very long numbers, and none of them is a step.
MARKED_REFERENCE = re.compile(r"@@([0-9]{1,100})@@")


class Parse(Protocol):
    """A parser's result."""

    @property
    def decomposition(self) -> str | None: ...


TextOrParse = str | Parse


def text_of(value: TextOrParse) -> str:
    """BREAK's text. A refused parse has the bare "return" that its row in a CSV file has."""
    if isinstance(value, str):
        return value
    if not hasattr(value, "decomposition"):
        raise TypeError(f"a metric takes text or a Decomposition, not {type(value).__name__}")
    if writes_no_text(value):
        raise InputError("this parse has a logical form and no text; score it by logical_form_em")
    return value.decomposition or "return"


def writes_no_text(value: object) -> bool:
    """Whether this is the result of a model that gives only a logical form."""
    return hasattr(value, "logical_form") and getattr(value, "decomposition", "") in (
        None,
        "return",
    )


@functools.lru_cache(maxsize=1 << 12)
def raw_steps(text: str) -> tuple[str, ...]:
    """The steps with #n written as @@n@@. Deleting "return" leaves a space, which GED counts."""
    joined = ";".join([" ".join(piece.split()) for piece in text.split(";")])
    marked = re.sub(r"#([0-9]+)", lambda match: f"@@{match[1]}@@", joined.replace("return", ""))
    return tuple(marked.split(";"))


def printed(steps: Sequence[str]) -> str:
    """The steps as one string."""
    return SEPARATOR.join([step.replace("  ", " ").strip() for step in steps])


def targets(step: str) -> list[int]:
    """The distinct numbers that a raw step refers to, in order."""
    return list(dict.fromkeys(map(int, MARKED_REFERENCE.findall(step))))


def node_labels(steps: Sequence[str]) -> dict[int, str]:
    """The step graph's nodes, in the references' order. A missing step has an empty label."""
    numbers = []
    for number, step in enumerate(steps, start=1):
        for target in targets(step):
            numbers += [number, target]
    numbers += range(1, len(steps) + 1)
    return {n: steps[n - 1] if 1 <= n <= len(steps) else "" for n in numbers}


def levels(edges: dict[int, list[int]]) -> list[list[int]] | None:
    """Nodes by their longest path to a leaf, or None if a cycle leads to a leaf.

    Nodes that reach no leaf are in no level.
    """
    placed: set[int] = set()
    found = []
    waiting = list(edges)
    while level := [node for node in waiting if placed.issuperset(edges[node])]:
        found.append(level)
        placed.update(level)
        waiting = [node for node in waiting if node not in placed]
    if not waiting:
        return found
    grounded = set(placed)
    while more := [n for n in edges if n not in grounded and not grounded.isdisjoint(edges[n])]:
        grounded.update(more)
    if len(grounded) == len(placed):
        return found
    if all(grounded.issuperset(edges[node]) for node in grounded):
        return None
    return levels({n: [t for t in edges[n] if t in grounded] for n in edges if n in grounded})


def is_oversized(text: str) -> bool:
    """Whether a decomposition is past the limits."""
    return len(text) > MAX_CHARACTERS or text.count(";") >= MAX_STEPS


def plain_references(text: str) -> list[int] | None:
    """The #n of a text, repeats included, or None if a number has something attached."""
    numbers = re.findall(r"#(?! |$)([^ #]*)", text)
    if not all(re.fullmatch(r"[-+]?[0-9]{1,100}", number) for number in numbers):
        return None
    return [int(number) for number in numbers]


def after(text: str, marker: str) -> str:
    """The text between the marker's first occurrence and its second, or the end."""
    return [*text.split(marker), ""][1]


def is_empty(text: str) -> bool:
    """Whether a decomposition is blank, or a bare "return"."""
    return not text.replace("return", "").strip()
