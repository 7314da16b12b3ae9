"""Steps that judge a statement, each in the form that BREAK's training rows use most often.

The program supplies the things. Images and amounts are read from the statement, because
programs often lose them.
"""

import re

from nlvr2.program import Module, parse, require
from nlvr2.repairs import moved_after, without_images
from nlvr2.statement import NUMBERS, Mention, Statement
from nlvr2.things import Steps, Things
from qdmr_jax.tasks.qdmr.graph import Graph

_COMPARISONS = {"equal", "greater", "greater_equal", "less", "less_equal"}
_IMAGE = r"(?:image|picture|photo)"


def label(text: str, program: str) -> Graph:
    """The statement's decomposition. Raises NoLabelError where the rules are not sure of it."""
    statement = Statement(text)
    root = without_images(parse(program), statement)
    steps = Steps(statement)
    places = [place for place in statement.places if place.kind != "together"]
    if root.name in _COMPARISONS and [side.name for side in root.inputs] == ["count", "count"]:
        _compare_counts(steps, root, places)
    elif root.name == "and":
        _conjunction(steps, root, places)
    else:
        require(len(places) < 2 and all(p.kind != "other" for p in places), "unclear images")
        _clause(steps, root, places[0] if places else None)
    require(not statement.unused_words(), "words in no step")
    return Graph.from_text(" ;".join(f"return {step}" for step in steps.texts))


def _counted(claim: Module) -> tuple[Module, int | None]:
    """The things that a claim is about, and the number that the program expects of them."""
    if claim.name == "exist" and len(claim.inputs) == 1:
        inner = claim.inputs[0]
        return _counted(inner) if inner.name in _COMPARISONS else (inner, None)
    require(claim.name in _COMPARISONS and len(claim.inputs) == 2, "unsupported claim")
    count, number = claim.inputs
    is_plain = count.name == "count" and len(count.inputs) == 1 and number.name.isdigit()
    require(is_plain, "unsupported claim")
    return count.inputs[0], int(number.name)


def _condition(statement: Statement, claim: Module) -> str | None:
    """The condition on the count, or None if the things need only exist."""
    module, expected = _counted(claim)
    condition = statement.amount(module.noun().words[0])
    if condition is None:
        require(expected in (None, 1), "unclear amount")
        return None
    word = condition.split()[-1]
    stated = int(word) if word.isdigit() else NUMBERS.index(word)
    is_lax = expected is None or (expected, condition) == (1, "at least two")
    require(is_lax or stated == expected, "unclear amount")
    return condition


def _image_name(place: Mention, statement: Statement) -> str:
    noun = (re.findall(_IMAGE, place.text) or re.findall(_IMAGE, statement.text))[0]
    if place.kind != "side":
        return f"{place.kind} {noun}"
    return f"{'left' if 'left' in place.text else 'right'} {noun}"


def _clause(steps: Steps, claim: Module, place: Mention | None, is_paired: bool = False) -> str:
    module, _ = _counted(claim)
    condition = _condition(steps.statement, claim)
    things = Things(steps, module)
    if place and place.kind != "side" and not is_paired:
        return _across_images(steps, things.write(module), things.be(module), condition, place)
    is_sentence = condition is None and things.is_main_verb(module)
    if place and place.kind == "side" and condition is None and not is_sentence:
        require(steps.statement.word(0) != "the" or place.words[0] == 0, "no main verb")
        found = things.write(module)
        image = _image_name(place, steps.statement)
        return steps.add(f"if {found} {things.be(module)} in the {image}")
    if place:
        things = Things(steps, module, steps.add(_image_name(place, steps.statement)))
    if is_sentence:
        return steps.add(f"if {things.write(module.inputs[0])} {things.predicate(module)}")
    require(condition or place or steps.statement.word(0) != "the", "no main verb")
    count = steps.add(f"number of {things.write(module)}")
    return steps.add(f"if {count} is {condition or 'at least one'}")


def _across_images(steps: Steps, found: str, be: str, condition: str | None, place: Mention) -> str:
    if condition is None and place.kind in ("one", "some"):
        return steps.add(f"if {found} {be} in {place.text}")
    images = steps.add(re.findall(_IMAGE, place.text)[0] + "s")
    counts = steps.add(f"number of {found} for each {images}")
    passing = steps.add(f"{images} where {counts} is {condition or 'at least one'}")
    if place.kind == "each":
        total = steps.add(f"number of {images}")
        return steps.add(f"if {total} is equal to {steps.add(f'number of {passing}')}")
    wanted = {"one": "equal to one", "some": "at least one", "both": "equal to two"}[place.kind]
    return steps.add(f"if {steps.add(f'number of {passing}')} is {wanted}")


def _conjunction(steps: Steps, root: Module, places: list[Mention]) -> None:
    require(len(root.inputs) == 2, "garbled program")
    claims = sorted(root.inputs, key=lambda claim: _counted(claim)[0].noun().words)
    if len(places) == 2 and places[0].words[0] == 0:
        claims[1] = moved_after(claims[1], places[1].words.stop, steps.statement)
    nouns = [_counted(claim)[0].noun().words[0] for claim in claims]
    kinds = [place.kind for place in places]
    require(kinds in ([], ["side", "side"], ["one", "other"]), "unclear images")
    require(nouns[0] != nouns[1], "clauses share a subject")
    if places:
        require(nouns[0] < places[1].words[0] and places[0].words[0] < nouns[1], "unclear images")
        verdicts = [_clause(steps, c, p, True) for c, p in zip(claims, places, strict=True)]
    else:
        conditions = [_condition(steps.statement, claim) for claim in claims]
        require(all(conditions), "unclear amount")
        modules = [_counted(claim)[0] for claim in claims]
        found = [Things(steps, module).write(module) for module in modules]
        counts = [steps.add(f"number of {things}") for things in found]
        verdicts = [steps.add(f"if {n} is {c}") for n, c in zip(counts, conditions, strict=True)]
    require(verdicts[0] != verdicts[1], "garbled program")
    steps.add(f"if both {verdicts[0]} and {verdicts[1]} are true")


def _compare_counts(steps: Steps, root: Module, places: list[Mention]) -> None:
    statement = steps.statement
    require(all(len(count.inputs) == 1 for count in root.inputs), "garbled program")
    modules = sorted((count.inputs[0] for count in root.inputs), key=lambda m: len(m.all_words()))
    relation = "equal to"
    if not places and statement.use_pattern(r"^(all|every|each)\b"):
        require(root.name == "equal" and modules[0].noun() == modules[1].noun(), "garbled program")
        found = [Things(steps, module).write(module) for module in modules]
    else:
        names = [_image_name(place, steps.statement) for place in places if place.kind == "side"]
        if statement.use_pattern(r"\b(same|equal) (number|amount)\b"):
            statement.use_pattern(r"\bas\b")
            if statement.use_pattern(r"\b(left and|right and)(?= (the )?(right|left) image)"):
                names = ["left image", "right image"]
        else:
            require(statement.use_pattern(r"(?<!no )\bmore\b(?! than)"), "unsupported claim")
            statement.use_pattern(r"\bthan\b")
            relation = "higher than"
        require(len(set(names)) == 2 and modules[0] == modules[1], "unclear images")
        images = [steps.add(name) for name in names]
        found = [Things(steps, modules[0], image).write(modules[0]) for image in images]
    require(found[0] != found[1], "garbled program")
    first, second = (steps.add(f"number of {things}") for things in found)
    steps.add(f"if {first} is {relation} {second}")
