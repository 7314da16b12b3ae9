"""Choosing by a number, a date or a truth value."""

import re
from collections.abc import Sequence

from qdmr_jax.answering import ordering, values
from qdmr_jax.answering.items import Item, Value, Values, chosen, paired
from qdmr_jax.answering.options import options_of
from qdmr_jax.answering.plan import Plan, PlannedStep


def extreme_of(pairs: Sequence[tuple[Item, Item]], criterion: str, about: str) -> Value | None:
    """The subjects whose attribute is at the end that the criterion asks for."""
    scale = ordering.read_scale([attribute.text for _, attribute in pairs], about)
    highest = ordering.wants_highest(criterion, scale) if scale else None
    if not scale or highest is None:
        return None
    return chosen(pairs[at][0] for at in ordering.winners(scale, highest))


def _kept(
    pairs: Sequence[tuple[Item, Item]], condition: str, answers: Values, about: str
) -> Value | None:
    """The subjects whose attribute meets a condition, such as "is highest" or "is over 30"."""
    extreme = re.fullmatch(r"(?i)(?:is|are|was|were) (?:the )?((?:most )?[a-z]+)", condition)
    if extreme and (best := extreme_of(pairs, extreme[1].lower(), about)):
        return best
    verdicts = [ordering.meets(attribute.text, condition, answers, about) for _, attribute in pairs]
    if None in verdicts:
        return None
    kept = {id(subject): subject for (subject, _), ok in zip(pairs, verdicts, strict=True) if ok}
    return Value(tuple(kept.values()))


def where(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    subject, attribute = step.arguments["subject"], step.arguments["attribute"]
    if not (isinstance(subject, int) and isinstance(attribute, int)):
        return None
    if not answers[subject].is_itemised:
        return None
    pairs = paired(answers[subject], answers[attribute])
    condition = re.sub(rf"(?i)^.*? where (?:the )?#{attribute} ?", "", step.text)
    return _kept(pairs, condition, answers, plan[attribute].text) if pairs else None


def filter_amounts(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    """Only for "#1 that are over 30" and the like, where the items are numbers or dates."""
    subject, about = answers[step.arguments["subject"]], plan.wording_of(step)
    condition = re.sub(r"^(?:that|which|who) ", "", str(step.arguments["condition"] or ""))
    if not ordering.read_scale(subject.texts, about):
        return None
    return _kept([(item, item) for item in subject.items], condition, answers, about)


def comparison(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    texts = [text for number in step.references if (text := answers[number].only)]
    if len(texts) < max(2, len(step.references)):
        return None
    if (function := step.arguments["function"]) in ("true", "false"):
        truths = [values.read_truth(text) for text in texts]
        if None in truths:
            return None
        places = [at for at, truth in enumerate(truths) if truth == (function == "true")]
    else:
        if not (scale := ordering.read_scale(texts, plan.wording_of(step))):
            return None
        criterion = re.sub(r"(?: of| between)?,? #.*", "", step.text).lower()
        highest = ordering.wants_highest(criterion, scale)
        if step.number == len(plan.steps):
            asked = ordering.question_wants_highest(plan.question, scale)
            highest = highest if asked is None else asked
        if highest is None:
            return None
        places = ordering.winners(scale, highest)
    options = options_of(plan, step.references, answers)
    return chosen(Item(options[at]) for at in places)
