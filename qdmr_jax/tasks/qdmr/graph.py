"""A decomposition as a graph, to and from BREAK's text."""

import dataclasses
import re
from typing import Self

from qdmr_jax.errors import InputError

REFERENCE = re.compile(r"#([0-9]+)")
_LEADING_RETURN = re.compile(r"^return(?: |$)", re.IGNORECASE)


def references(step: str) -> tuple[int, ...]:
    """The step numbers that a step mentions, in order, repeats included. Steps count from 1."""
    return tuple(int(number) for number in REFERENCE.findall(step))


@dataclasses.dataclass(frozen=True)
class Graph:
    """Steps, without the word "return", each of which refers to earlier ones only."""

    steps: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.steps:
            raise InputError("the decomposition has no steps")
        for number, step in enumerate(self.steps, start=1):
            if not step:
                raise InputError(f"step {number} is empty")
            if ";" in step:
                raise InputError(f"step {number} contains ';', which separates steps")
            earlier = {str(target) for target in range(1, number)}
            for target in REFERENCE.findall(step):
                if target not in earlier:
                    raise InputError(
                        f"step {number} refers to #{target}, which is not an earlier step"
                    )

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Reads "return cubes ;return #1 that are red". The word "return" is optional."""
        steps = (" ".join(piece.split()) for piece in text.split(";"))
        return cls(tuple(_LEADING_RETURN.sub("", step) for step in steps))

    def __str__(self) -> str:
        return " ;".join(f"return {step}" for step in self.steps)
