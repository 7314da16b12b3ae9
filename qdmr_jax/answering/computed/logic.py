"""Yes and no."""

import re
from collections.abc import Sequence

from qdmr_jax.answering import ordering, values
from qdmr_jax.answering.computed.amounts import count_of
from qdmr_jax.answering.items import Value, Values
from qdmr_jax.answering.plan import Plan, PlannedStep

_IS = "(?:is|are|was|were)"
_ABOUT_ALL = re.compile(
    rf"(?:{_IS} )?(?:all |both |either |neither )?(?:of )?#[0-9]+(?:(?: ?,| and| n?or)+ ?#[0-9]+)*"
    rf"(?: {_IS})?(?: all| both)? (true|false|(?:the )?same|equal|different)"
)
_EXISTS = re.compile(rf"(?:there {_IS}|{_IS} there)(?: any| an?)? #[0-9]+|(?:any )?#[0-9]+ exists?")


def boolean(plan: Plan, step: PlannedStep, answers: Values) -> Value | None:
    verdict = _verdict(step.arguments["condition"] or step.text, plan, step, answers)
    return None if verdict is None else Value.of("yes" if verdict else "no")


def _verdict(claim: str, plan: Plan, step: PlannedStep, answers: Values) -> bool | None:
    operands = [answers[number] for number in step.references]
    claim = re.sub(r"(?i)^if ", "", claim).removesuffix("?").strip()
    texts = [item.text for operand in operands for item in operand.items]
    if shared := _ABOUT_ALL.fullmatch(claim.lower()):
        if shared[1] in ("true", "false"):
            return _logic(claim.lower(), texts, shared[1] == "true")
        if len(texts) < 2 or (shared[1] == "different" and len(texts) > 2):
            return None
        same = _all([values.are_same(texts[0], other) for other in texts[1:]])
        return None if same is None else same != (shared[1] == "different")
    if _EXISTS.fullmatch(claim.lower()):
        count = count_of(operands[0], plan.wording_of(step))
        return None if count is None else count > 0
    condition = re.fullmatch(rf"(?i)(?:{_IS} )?#[0-9]+ (.+)", claim)
    if not condition or (subject := operands[0].only) is None:
        return None
    return ordering.meets(subject, condition[1], answers, plan.wording_of(step))


def _logic(step: str, texts: Sequence[str], expected: bool) -> bool | None:
    truths = [values.read_truth(text) for text in texts]
    misses = [None if truth is None else truth != expected for truth in truths]
    if not texts:
        return None
    if "neither" in step:
        return _all(misses)
    if " or " in step:
        return None if (all_miss := _all(misses)) is None else not all_miss
    return _all([None if miss is None else not miss for miss in misses])


def _all(verdicts: Sequence[bool | None]) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True
