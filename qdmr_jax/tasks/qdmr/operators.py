"""Which of BREAK's operators a step applies."""

import re

from qdmr_jax.tasks.qdmr.graph import REFERENCE

_MAX = "biggest|highest|largest|longest|most|greatest|latest|last|max|maximum"
_MIN = "smallest|lowest|shortest|least|fewest|earliest|first|min|minimum"
_MORE = "bigger|higher|larger|longer|more|greater|later"
_LESS = "smaller|lower|shorter|less|fewer|earlier"

# Each table maps a property to the words that ask for it.
EXTREMES = {"max": f"{_MAX}|{_MORE}", "min": f"{_MIN}|{_LESS}"}
AGGREGATES = {
    "count": "(?:total )?(?:number|count)(?: of)?",
    "sum": "sum|total",
    "avg": "average|avg|mean",
    **EXTREMES,
}
CALCULATIONS = {
    "sum": "sum|total",
    "difference": "difference",
    "multiplication": "multiplication|product(?= of #[0-9]+ (?:and|,) #)",
    "division": "division",
}

AGGREGATE_STEP = (
    rf"(?:the )?(?P<function>{'|'.join(AGGREGATES.values())})(?: of)*(?: the)? #[0-9]+$"
)
ARITHMETIC_STEP = rf"(?:the )?(?P<function>{'|'.join(CALCULATIONS.values())})\b"
SORT_MARKER = r"\b(?:sort|sorted|order|ordered) by\b"
DISCARD_MARKER = r"\b(?:besides|(?:that (?:is|are) )?not in(?= #[0-9]+$))\b"
GROUP_MARKER = r"\bfor each\b"
WHERE_STEP = (
    r"(?:the )?(?P<sub>#[0-9]+) where "
    r"(?P<attribute>#[0-9]+\b(?! ?')|.+?(?= (?:is|are|was|were|has|have) )) ?(?P<condition>.*)"
)

_SUPERLATIVE_CONDITION = rf"(?:is|are|was|were) (?:the )?(?:{_MAX}|{_MIN})$"
_REFERENCE_LIST = r"(?:both |either )?#[0-9]+(?: ?(?:, ?and|, ?or|,|and|or) ?#[0-9]+)+$"


def operator_of(step: str) -> str:
    """The operator of one step, given without "return" and with references written as #n.

    One of select, filter, project, aggregate, group, superlative, comparative, union,
    intersection, discard, sort, boolean, arithmetic and comparison.
    """
    step = " ".join(step.lower().split())
    count = len(REFERENCE.findall(step))
    if count == 0:
        return "select"
    if re.match(r"(?:if|is|are|was|were|do|does|did) ", step):
        return "boolean"
    if re.search(GROUP_MARKER, step):
        return "group"
    if re.match(AGGREGATE_STEP, step):
        return "aggregate"
    if re.match(ARITHMETIC_STEP, step) and _has_operands(step):
        return "arithmetic"
    if count > 1 and step.startswith("which "):
        return "comparison"
    if re.match(_REFERENCE_LIST, step):
        return "union"
    if count > 1 and (where := re.match(WHERE_STEP, step)):
        is_extreme = re.match(_SUPERLATIVE_CONDITION, where["condition"])
        return "superlative" if is_extreme else "comparative"
    if re.search(SORT_MARKER, step):
        return "sort"
    if re.search(r"\bboth (?:of )?#[0-9]+ ?(?:and|,) ?#[0-9]", step):
        return "intersection"
    if re.search(DISCARD_MARKER, step):
        return "discard"
    is_about_reference = re.match(r"#[0-9]+(?![0-9'])(?! 's)|the #[0-9]+ \w", step)
    return "filter" if is_about_reference else "project"


def _has_operands(step: str) -> bool:
    """Tells "sum of #1 and 3" from "total points of #1 in #2"."""
    return bool(re.search(r"#[0-9]+ ?(?:,|and\b|by\b|from\b)|(?:,|\band) ?#[0-9]", step))
