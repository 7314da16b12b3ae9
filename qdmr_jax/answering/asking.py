"""What the user's function is asked for a step, and what its replies amount to."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qdmr_jax.answering.answers import Answer
from qdmr_jax.answering.items import Item, Value, Values, joined, paired
from qdmr_jax.answering.options import options_of
from qdmr_jax.answering.phrasing import is_noun_phrase
from qdmr_jax.answering.plan import REFERENCE, Plan, PlannedStep
from qdmr_jax.answering.values import normalised

Origins = Mapping[int, str]

# "the second of #1" and "how many #1" are about the list; "the year of #1" is about each item.
_ABOUT_THE_LIST = re.compile(
    r"(?:^(?:which |what |who )?(?:is |are |was )?(?:the )?(?:\w+[ -])?"
    r"(?:\w+est|(?:most|least)(?: \w+)?|first|second|third|last|top|one|two|three|[0-9]+|rest)"
    r"|^how many|^which|\b(?:all|both|any|among|between|majority))(?: of)?(?: the)? #",
    re.IGNORECASE,
)
_CHOOSING = ("filter", "superlative", "comparative", "discard", "sort")


def filled(plan: Plan, step: PlannedStep, answers: Values) -> str:
    """The step's question, with all of each earlier answer in it."""
    texts = {number: joined(answers[number].texts) for number in step.references}
    parts = step.arguments
    if step.operator == "comparison":
        options = options_of(plan, step.references, answers)
        for number, option in zip(step.references, options, strict=True):
            if option != texts[number]:
                texts[number] = f"{option} ({texts[number]})"
    elif step.operator == "aggregate" and parts["function"] == "count":
        counted = plan[parts["subject"]]
        if is_noun_phrase(counted.text) and not answers[counted.number].is_list:
            earlier = {number: joined(answers[number].texts) for number in counted.references}
            texts[counted.number] = (
                f"{_fill(plan, counted.text, earlier)} ({texts[counted.number]})"
            )
    elif step.operator in ("superlative", "comparative", "sort", "group"):
        owner: Any = parts.get("subject") or parts.get("key")
        owned: Any = parts.get("attribute") or parts.get("value") or parts.get("key")
        are_steps = isinstance(owner, int) and isinstance(owned, int) and owner != owned
        if are_steps and (pairs := paired(answers[owner], answers[owned])):
            texts[owned] = joined(f"{item.text} ({whose.text})" for whose, item in pairs)
    return _fill(plan, step.question, texts)


def questions(plan: Plan, step: PlannedStep, answers: Values) -> Iterator[tuple[str, Origins]]:
    """What to ask, and the items that each question is about. A question may come twice."""
    if not _is_asked_of_each(step):
        single = [answers[n].items[0] for n in step.references if len(answers[n].items) == 1]
        yield filled(plan, step, answers), _merged(single)
        return
    question = step.question.replace(" for each of #", " for #").replace(" for each #", " for #")
    for items in _combinations([answers[number] for number in step.references]):
        texts = {number: item.text for number, item in zip(step.references, items, strict=True)}
        yield _fill(plan, question, texts), _merged(items)


def value_of(
    plan: Plan, step: PlannedStep, answers: Values, replies: Sequence[tuple[Answer, Origins]]
) -> Value:
    items = [
        Item(text, origins)
        for reply, origins in replies
        for text in ([reply] if isinstance(reply, str) else reply)
        if text
    ]
    fans_out = _is_asked_of_each(step) and any(not answers[n].only for n in step.references)
    value = Value(tuple(items), fans_out or any(isinstance(reply, list) for reply, _ in replies))
    subject = step.arguments.get("subject")
    if step.operator in _CHOOSING and isinstance(subject, int):
        return _recognised(value, answers[subject])
    if step.operator == "comparison" and value.only:
        # A reader may point at the date, or repeat the option with its date.
        options = options_of(plan, step.references, answers)
        meant = {
            option
            for number, option in zip(step.references, options, strict=True)
            for text in [joined(answers[number].texts)]
            if normalised(value.only) in (normalised(text), normalised(f"{option} ({text})"))
        }
        return Value.of(meant.pop()) if len(meant) == 1 else value
    return value


def _recognised(reply: Value, subject: Value) -> Value:
    """The subject's own items for those that the reply names, so that they keep their origins."""
    known: dict[str, list[Item]] = {}
    for item in subject.items:
        known.setdefault(normalised(item.text), []).append(item)
    if not reply.is_list and reply.items and normalised(reply.items[0].text) not in known:
        names = re.split(r"[,;]? and |[,;] |\n", reply.items[0].text)
        if normalised(reply.items[0].text) in ("none", "none of them", "neither"):
            return Value(())
        if all(normalised(name) in known for name in names):
            reply = Value(tuple(map(Item, names)))
    found = {
        id(item): item for said in reply.items for item in known.get(normalised(said.text), [said])
    }
    return Value(tuple(found.values()), reply.is_list)


def _is_asked_of_each(step: PlannedStep) -> bool:
    if step.operator == "group":
        return not isinstance(step.arguments["value"], int)
    return step.operator == "project" and not _ABOUT_THE_LIST.search(step.text)


def _combinations(
    values: Sequence[Value], taken: tuple[Item, ...] = ()
) -> Iterator[tuple[Item, ...]]:
    """An item from each value, leaving out a film with another film's director."""
    if not values:
        yield taken
        return
    once = {tuple(item.origins.items()): item for item in values[0].items}
    for item in once.values():
        if all(map(item.agrees_with, taken)):
            yield from _combinations(values[1:], (*taken, item))


def _merged(items: Sequence[Item]) -> Origins:
    return dict(itertools.chain.from_iterable(item.origins.items() for item in items))


def _fill(plan: Plan, text: str, answers: Mapping[int, str]) -> str:
    """In one pass, so that a "#2" within an answer stays text."""

    def replace(match: re.Match[str]) -> str:
        if match[1]:
            return answers.get(int(match[1]), match[0])
        # A step spells the question's own "#1" as "# 1".
        return match[0] if match[0] in plan.question else match[0].replace(" ", "")

    return re.sub(rf"{REFERENCE.pattern}|# [0-9]+", replace, text)
