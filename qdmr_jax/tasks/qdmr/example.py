"""A labelled question."""

import dataclasses
import re

from qdmr_jax.tasks.qdmr.graph import Graph

_SOURCE = re.compile(r"([A-Za-z][A-Za-z0-9]*)_")


@dataclasses.dataclass(frozen=True)
class Example:
    """A question, with its whitespace collapsed, and its gold graph."""

    question_id: str
    question: str
    graph: Graph
    level: str | None = None  # where it is not the level of the run

    @property
    def source(self) -> str:
        """The data set that the id names: "ATIS" for ATIS_dev_0, and "" for an id like 17."""
        prefix = _SOURCE.match(self.question_id)
        return prefix[1] if prefix else ""
