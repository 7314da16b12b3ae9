"""Counting and arithmetic."""

import datetime
import math
import re
from decimal import Decimal

from qdmr_jax.answering import english, ordering, values
from qdmr_jax.answering.computed.choosing import extreme_of
from qdmr_jax.answering.items import Item, Value, Values, chosen, distinct, paired, part_as_value
from qdmr_jax.answering.plan import Plan, PlannedStep

_VAGUE = re.compile(r"\b(?:many|several|few|some|numerous|multiple|unknown|not|no|none)\b")


def count_of(value: Value, asked: str) -> int | None:
    if value.is_list:
        return len(value.texts)
    text = value.items[0].text
    if values.normalised(text) in ("none", "nothing", "nobody", "no one"):
        return 0
    # Asked for "seasons that he played", a reader may well say "five". But 1999 is one year.
    if amount := values.read_amount(text):
        noun = english.head_of(asked).removesuffix("s")
        is_count = not amount.unit or text.endswith(f" {noun}s")
        is_whole = amount.number % 1 == 0 and not (noun == "year" and amount.number >= 1000)
        return int(amount.number) if is_count and is_whole else None
    is_one = value.is_itemised and not english.is_plural(english.head_of(text))
    return 1 if is_one and not _VAGUE.search(text) and not re.search("[0-9]", text) else None


def _total(function: str, value: Value, asked: str) -> str | None:
    if function == "count":
        count = count_of(value, asked)
        return None if count is None else str(count)
    if not (numbers := values.read_numbers(value.texts)):
        return "0" if function == "sum" and not value.items else None
    total = sum(numbers, Decimal())
    return values.write_number(total if function == "sum" else total / len(numbers))


def _summary(function: str, value: Value, words: str, about: str) -> Value | None:
    if function in ("max", "min"):
        return extreme_of([(item, item) for item in value.items], words.lower(), about)
    total = _total(function, value, about)
    return None if total is None else Value.of(total)


def aggregate(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    function, value = step.arguments["function"], answers[step.arguments["subject"]]
    if function in ("max", "min") and value.is_list and value.only:
        return chosen(value.items)
    words = re.sub(r"(?: of| the)* #.*", "", step.text)
    return _summary(function, value, words, plan.wording_of(step))


def group(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    function, members, keys = (step.arguments[part] for part in ("function", "value", "key"))
    if not (
        function and isinstance(members, int) and isinstance(keys, int) and answers[keys].items
    ):
        return None
    if (pairs := paired(answers[keys], answers[members])) is None:
        return None
    items = []
    for key in distinct(answers[keys].items):
        name = values.normalised(key.text)
        group = Value(tuple(item for k, item in pairs if values.normalised(k.text) == name))
        if not group.items and function not in ("count", "sum"):
            continue
        words = re.sub(r"(?: of| the)* #.*", "", step.text)
        if not (found := _summary(function, group, words, plan[members].text)):
            return None
        items.append(Item(found.items[0].text, {keys: key.origins[keys]}))
    return Value(tuple(items))


def arithmetic(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    function, texts = step.arguments["function"], []
    for part in step.arguments["operands"]:
        operand = part_as_value(part, answers)
        if not operand or (len(operand.texts) != 1 and function != "sum"):
            return None
        texts += operand.texts
    numbers = values.read_numbers(texts, same_unit=function in ("sum", "difference"))
    if function == "difference" and len(texts) == 2:
        scale = ordering.read_scale(texts, plan.wording_of(step))
        if scale and scale.is_time:
            start, end = sorted(scale.keys)
            time = _time_between(start, end, _unit_of_time(plan, step, len(start) == len(end) == 1))
            return None if time is None else Value.of(str(time))
        # BREAK's writers put the operands in either order.
        return Value.of(values.write_number(abs(numbers[0] - numbers[1]))) if numbers else None
    if not numbers or len(step.arguments["operands"]) < 2:
        return None
    if function == "sum":
        return Value.of(values.write_number(sum(numbers, Decimal())))
    if function == "multiplication":
        return Value.of(values.write_number(math.prod(numbers, start=Decimal(1))))
    if function == "division" and len(numbers) == 2 and numbers[1]:
        return Value.of(values.write_number(numbers[0] / numbers[1]))
    return None


def _unit_of_time(plan: Plan, step: PlannedStep, are_years: bool) -> str:
    if step.arguments["unit"]:
        return step.arguments["unit"].lower().removesuffix("s")
    asked = re.search(r"(?i)how many (?:more )?(day|week|month|year)s", plan.question)
    # Where a later step goes on with the difference, the question's unit is that step's.
    if are_years and not (asked and step.number == len(plan.steps)):
        return "year"
    return asked[1].lower() if asked else ""


def _time_between(start: values.Date, end: values.Date, unit: str) -> int | None:
    """In whole units."""
    known = min(len(start), len(end))
    if unit == "year":
        has_no_year_zero = start[0] < 0 < end[0]
        return end[0] - start[0] - (end[1:known] < start[1:known]) - has_no_year_zero
    if start[0] < 1:
        return None
    if unit == "month" and known > 1:
        return 12 * (end[0] - start[0]) + end[1] - start[1] - (end[2:known] < start[2:known])
    if unit in ("day", "week") and known == 3:
        return (datetime.date(*end) - datetime.date(*start)).days // (7 if unit == "week" else 1)
    return None
