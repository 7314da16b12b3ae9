"""Mends the faults that recur in programs."""

import dataclasses

from nlvr2.program import Module
from nlvr2.statement import ARTICLES, BE, Statement

_STRAY = BE | ARTICLES | {"in", "of", "on", "that"}


def without_images(module: Module, statement: Statement) -> Module:
    """Removes the modules that treat an image as a thing or as a property."""

    def content(words: tuple[int, ...]) -> set[int]:
        return {index for index in words if statement.word(index) not in _STRAY}

    def names_image(other: Module) -> bool:
        words = content(other.words)
        return bool(words) and words <= statement.place_words

    inputs = tuple(without_images(inner, statement) for inner in module.inputs)
    is_of_image = bool(inputs) and inputs[-1].name == "find" and names_image(inputs[-1])
    if module.name == "project" and is_of_image:
        return Module("find", tuple(sorted(content(module.words))), (), is_in_image=True)
    if module.name == "with_relation" and is_of_image and not content(module.words):
        return inputs[0]
    if module.name == "filter" and inputs and names_image(module):
        return inputs[0]
    return dataclasses.replace(module, inputs=inputs)


def moved_after(module: Module, start: int, statement: Statement) -> Module:
    """Points a second clause at its own words: programs point at a word's first occurrence."""

    def moved(index: int) -> int:
        stem = statement.word(index).removesuffix("s")
        later = range(max(start, index), len(statement.words))
        return next((i for i in later if statement.word(i).removesuffix("s") == stem), index)

    return dataclasses.replace(
        module,
        words=tuple(sorted(set(map(moved, module.words)))),
        inputs=tuple(moved_after(inner, start, statement) for inner in module.inputs),
    )
