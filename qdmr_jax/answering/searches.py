"""Which of a question's steps are searched for."""

from collections.abc import Sequence

from qdmr_jax.answering.phrasing import is_noun_phrase
from qdmr_jax.answering.plan import REFERENCE, Plan, PlannedStep
from qdmr_jax.tasks.qdmr.graph import references
from qdmr_jax.tasks.qdmr.operators import operator_of


def looks_up(step: PlannedStep) -> bool:
    """Whether a step needs new facts. "Is 1999 the same as 1943?" would find only noise."""
    if step.operator == "boolean":
        return len(step.references) == 1 and not step.text.endswith(("true", "false", "same"))
    if step.operator == "group":
        return not isinstance(step.arguments["value"], int)
    if step.operator == "discard":
        return not isinstance(step.arguments["subject"], int)
    return step.operator in ("select", "project", "filter")


def people_compared(plan: Plan) -> set[int]:
    """Steps whose answer is a person who is then compared, with no step to look the person up.

    "director of A ;director of B ;which is older of #1 , #2" needs passages on both directors.
    """
    compared = {
        number
        for step in plan.steps
        if step.operator in ("comparison", "boolean", "intersection")
        for number in step.references
        if plan[number].question.startswith("Who ")
    }
    return compared.difference(*(step.references for step in plan.steps if looks_up(step)))


def merge_filters(steps: Sequence[str]) -> list[str]:
    """Makes "novels ;#1 that won the prize" one step, since no search can list all novels."""
    texts = dict(enumerate(steps, start=1))
    for number, text in list(texts.items()):
        if operator_of(text) != "filter" or not (subject := REFERENCE.match(text)):
            continue
        source = int(subject[1])
        uses = sum(references(other).count(source) for other in texts.values())
        is_listing = operator_of(texts[source]) in ("select", "project")
        if uses == 1 and is_listing and is_noun_phrase(texts[source]):
            texts[number] = texts.pop(source) + text[subject.end() :]
    renumbered = {old: f"#{new}" for new, old in enumerate(texts, start=1)}
    return [REFERENCE.sub(lambda match: renumbered[int(match[1])], text) for text in texts.values()]
