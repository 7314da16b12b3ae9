"""Module programs (Subramanian et al., 2020): one module a line, with dots for depth."""

import dataclasses
import re

_LINE = re.compile(r"(\.*)(\w+)(?:\[(\d+(?:,\d+)*)\])?")
_ONE_IMAGE = {"in_left_image", "in_right_image", "in_one_image", "in_other_image"}
_ANY_IMAGES = {"in_at_least_one_image", "in_each_image", "in_one_other_image"}


class NoLabelError(Exception):
    """The statement gets no label. The message is the reason."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise NoLabelError(reason)


@dataclasses.dataclass(frozen=True)
class Module:
    name: str
    words: tuple[int, ...]
    inputs: tuple["Module", ...]
    is_in_image: bool = dataclasses.field(default=False, compare=False)

    def noun(self) -> "Module":
        """The module that names the things which this one returns."""
        if self.name in ("find", "project"):
            require(self.words, "a module lacks its words")
            return self
        require(self.inputs, "garbled program")
        return self.inputs[0].noun()

    def all_words(self) -> set[int]:
        return set(self.words).union(*(module.all_words() for module in self.inputs))


def parse(program: str) -> Module:
    """The program's tree. Image modules, often misplaced or missing, become a mark."""
    lines = [_LINE.fullmatch(line) for line in program.split()]
    pending = [line for line in reversed(lines) if line]
    require(pending and all(lines), "garbled program")

    def read(depth: int) -> Module:
        _, name, indices = pending.pop().groups("")
        inputs = []
        while pending and len(pending[-1][1]) > depth:
            inputs.append(read(depth + 1))
        if name in _ONE_IMAGE | _ANY_IMAGES:
            require(len(inputs) == 1, "garbled program")
            return dataclasses.replace(inputs[0], is_in_image=name in _ONE_IMAGE)
        words = sorted({int(index) for index in indices.split(",") if index})
        return Module(name, tuple(words), tuple(inputs))

    root = read(0)
    require(not pending, "garbled program")
    return root
