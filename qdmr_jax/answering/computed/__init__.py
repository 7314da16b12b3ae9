"""The steps that are done in code. Each gives None if it cannot read its inputs."""

from collections.abc import Callable, Mapping

from qdmr_jax.answering.computed import amounts, choosing, logic, sets
from qdmr_jax.answering.items import Value, Values
from qdmr_jax.answering.plan import Plan, PlannedStep

_OPERATORS: Mapping[str, Callable[[Plan, PlannedStep, Values], Value | None]] = {
    "aggregate": amounts.aggregate,
    "group": amounts.group,
    "arithmetic": amounts.arithmetic,
    "filter": choosing.filter_amounts,
    "superlative": choosing.where,
    "comparative": choosing.where,
    "comparison": choosing.comparison,
    "project": sets.without_repeats,
    "union": sets.union,
    "intersection": sets.intersection,
    "discard": sets.discard,
    "sort": sets.sort,
    "boolean": logic.boolean,
}


def compute(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    if step.is_name:
        return Value.of(step.text)
    operator = _OPERATORS.get(step.operator)
    return operator(plan, step, answers) if operator and step.references else None
