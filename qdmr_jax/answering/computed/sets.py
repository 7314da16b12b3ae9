"""Joining, narrowing and sorting lists."""

import re

from qdmr_jax.answering import english, ordering, values
from qdmr_jax.answering.items import Item, Value, Values, distinct, paired, part_as_value
from qdmr_jax.answering.plan import Plan, PlannedStep


def without_repeats(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    """Only for "distinct #1" and "number of different #1"."""
    match = re.fullmatch(r"(?:the )?(number of )?(?:distinct|different|unique) #[0-9]+", step.text)
    subject = answers[step.arguments["subject"]]
    if not (match and subject.is_list):
        return None
    items = distinct(subject.items)
    return Value.of(str(len(items))) if match[1] else Value(tuple(items))


def union(plan: Plan, step: PlannedStep, answers: Values) -> Value:
    items: list[Item] = []
    for number in step.references:
        seen = {values.normalised(item.text) for item in items}
        for item in answers[number].items:
            is_new = values.normalised(item.text) not in seen
            # The answers 3 and 3 to two questions are two facts.
            if is_new or (not answers[number].is_list and values.read_amount(item.text)):
                items.append(item)
    return Value(tuple(items))


def intersection(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    relation, numbers = step.arguments["relation"], step.arguments["operands"]
    operands = [answers[number] for number in numbers]
    if step.arguments["condition"] not in (None, "have in common"):
        return None
    if isinstance(relation, int):
        sides = [paired(answers[relation], operand) for operand in operands]
        if None in sides:
            return None
        owners = [{values.normalised(owner.text) for owner, _ in side or ()} for side in sides]
        return _among(answers[relation], set.intersection(*owners))
    names = [{values.normalised(text) for text in operand.texts} for operand in operands]
    common = _among(operands[0], set.intersection(*names))
    # "color of both #1 and #2" is about the operands' colours, unless they are colours.
    noun = english.head_of(relation or "what").lower()
    are_that_kind = noun in english.FUNCTION_WORDS or all(
        noun.removesuffix("s").removesuffix("y") in plan[number].text.lower() for number in numbers
    )
    if common.items:
        return common if are_that_kind or " in both " in step.text else None
    return common if are_that_kind and all(operand.is_list for operand in operands) else None


def _among(value: Value, names: set[str]) -> Value:
    items = tuple(item for item in value.items if values.normalised(item.text) in names)
    return Value(items, is_list=value.is_list or not items)


def discard(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    subject, exclude = step.arguments["subject"], step.arguments["exclude"]
    unwanted = part_as_value(exclude, answers)
    if not (isinstance(subject, int) and unwanted and answers[subject].is_itemised):
        return None
    names = {values.normalised(text) for text in answers[subject].texts}
    left = names - {values.normalised(text) for text in unwanted.texts}
    # "#1 besides cylinders" names a kind, and no item.
    if left == names and not (isinstance(exclude, int) and unwanted.is_itemised):
        return None
    return _among(answers[subject], left)


def sort(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    subject, key = step.arguments["subject"], step.arguments["key"]
    if not (isinstance(subject, int) and answers[subject].is_list):
        return None
    by = re.fullmatch(
        r"(?:#([0-9]+))? ?(alphabetic\w*)?", f"#{key}" if isinstance(key, int) else key or ""
    )
    if not by:
        return None
    items = answers[subject].items
    pairs = paired(answers[subject], answers[int(by[1])]) if by[1] else [(i, i) for i in items]
    if not pairs or [item for item, _ in pairs] != list(items):
        return None
    texts = [attribute.text for _, attribute in pairs]
    scale = ordering.read_scale(texts, plan.wording_of(step))
    if not scale and not by[2] and re.search("[0-9]", "".join(texts)):
        return None
    keys = scale.keys if scale else [text.casefold() for text in texts]
    order = sorted(range(len(items)), key=keys.__getitem__, reverse=step.arguments["descending"])
    return Value(tuple(items[at] for at in order))
