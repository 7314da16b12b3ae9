"""One step as a question in plain English."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from qdmr_jax.answering import english
from qdmr_jax.answering.arguments import arguments_of
from qdmr_jax.tasks.qdmr import operators

_WH = re.compile(
    rf"((?:(?:{'|'.join(sorted(english.PREPOSITIONS))}) )?"
    r"(?:[Ww]ho|[Ww]hom|[Ww]hose|[Ww]hat|[Ww]hich|[Ww]hen|[Ww]here|[Ww]hy|[Hh]ow)) (.+)"
)
# Passages say "was born", and hardly ever "date of birth".
_LIFE_EVENTS = {
    "date of birth|birth ?date|birthday": "when was {} born",
    "place of birth|birth ?place": "where was {} born",
    "date of death|death date": "when did {} die",
    "place of death|death place": "where did {} die",
}


def question_of(step: str) -> str:
    """The step, given without "return", as a question. Its references stay as they are."""
    step = " ".join(step.split())
    if not step:
        return ""
    # A step that is a question already, as a person or a language model writes it.
    if step.endswith("?") and (_is_yes_or_no(step) or _WH.search(step)):
        return step[0].upper() + step[1:]
    phrase = _BY_OPERATOR.get(operators.operator_of(step))
    text = phrase(step, arguments_of(step)) if phrase else _look_up(step)
    return text[0].upper() + text[1:].removesuffix("?").rstrip() + "?"


def is_noun_phrase(step: str) -> bool:
    return not (_WH.match(step) or _is_yes_or_no(step) or step.endswith("?"))


def _is_yes_or_no(step: str) -> bool:
    first, _, rest = step.partition(" ")
    # "Will Smith" and "May 1999" are not questions.
    is_verb = first.islower() or first not in ("Will", "May", "Can", "Am", "Do", "Must")
    openers = english.AUXILIARIES | {"if", "whether"}
    return bool(rest) and first.lower() in openers and (is_verb or step.endswith("?"))


def _look_up(step: str) -> str:
    if _is_yes_or_no(step):
        return _yes_or_no(step)
    if wh := _WH.match(step):
        return _wh_question(wh[1], wh[2])
    for words, question in _LIFE_EVENTS.items():
        if event := re.fullmatch(rf"(?:the )?(?:{words}) of (.+)", step):
            return question.format(event[1])
    head = english.head_of(step)
    pronoun = "who" if english.is_person(head) else "what"
    return f"{pronoun} {'are' if english.is_plural(head) else 'is'} {english.with_article(step)}"


def _yes_or_no(step: str, _parts: object = None) -> str:
    first, _, clause = step.partition(" ")
    if first.lower() not in ("if", "whether"):
        return step
    clause = english.singular_after_a(clause)
    if clause.split()[0] in english.AUXILIARIES:
        return clause
    return english.inverted(clause) or f"is it true that {clause}"


def _wh_question(wh: str, rest: str) -> str:
    """Puts "when Jaws was made" in a question's order, and leaves "who made Jaws" as it is."""
    first, _, after = rest.partition(" ")
    word = wh.split()[-1].lower()
    if first.lower() in english.AUXILIARIES and (first.islower() or word != "when"):
        return f"{wh} {rest}"
    if word in ("when", "where", "why"):
        return f"{wh} {english.inverted(rest) or 'was ' + rest}"
    if (word in ("who", "whom") and (not first.islower() or first == "the")) or first[0] == "#":
        return f"{wh} {english.inverted(rest) or rest}"
    # "how old #1 is", "which country #1 is from"
    has_subject = re.match(r"#[0-9]+ |[A-Z]" if word == "how" else "#[0-9]+ ", after)
    is_asked_for = word != "who" and first not in english.FUNCTION_WORDS | {"many", "much"}
    if has_subject and is_asked_for and not english.is_verb(first):
        return f"{wh} {first} {english.inverted(after) or after}"
    return f"{wh} {rest}"


def _filter(step: str, parts: Mapping[str, Any]) -> str:
    condition = (parts["condition"] or "").lstrip(", ")
    if not condition:
        return f"what is #{parts['subject']}"
    opening = f"which of #{parts['subject']}"
    first, _, rest = condition.partition(" ")
    following = rest.partition(" ")[0]
    if first in ("that", "who", "which") and rest:
        if following.islower() and following not in english.DETERMINERS | {"there"}:
            return f"{opening} {rest}"
        return f"{opening} {english.inverted(rest) or 'are ' + rest}"
    if first in ("where", "when") or following == "which":
        clause = rest.removeprefix("which ")
        if turned := english.inverted(clause):
            return f"{first if following == 'which' else 'for'} {opening} {turned}"
    if first in english.RELATIVES or following == "which":
        return f"{opening} are those {condition}"
    if first in english.AUXILIARIES:
        return f"{opening} {condition}"
    return f"{opening} are {condition}"


def _where(step: str, parts: Mapping[str, Any]) -> str:
    where = re.match(operators.WHERE_STEP, step, re.IGNORECASE)
    if not where:
        return _look_up(step)
    clause = f"{where['attribute']} {where['condition']}"
    clause = re.sub(r"\b(is|are|was|were) (\w+est|most|least|first|last)$", r"\1 the \2", clause)
    return f"for which of {where['sub']} {english.inverted(clause) or 'is ' + clause}"


def _aggregate(step: str, parts: Mapping[str, Any]) -> str:
    return f"what is {english.with_article(step)}"


def _listing(step: str, _parts: object) -> str:
    return f"what are {_commas(step)}" if step.startswith(("#", "both")) else _look_up(step)


def _intersection(step: str, _parts: object) -> str:
    return (
        f"which of {step.replace(' ', ' are ', 1)}" if re.match(r"#\d+ ", step) else _look_up(step)
    )


def _comparison(step: str, _parts: object) -> str:
    """The step "which is highest of #1 , #2" becomes "which is highest: #1 or #2"."""
    options = re.fullmatch(
        r"(.+?)(?: of| between)?,? (#[0-9]+(?:(?: ?,| and| or)+ ?#[0-9]+)+)", step
    )
    if not options or options[1].lower() == "which":
        return _commas(step)
    *others, last = re.findall(r"#[0-9]+", options[2])
    return f"{options[1]}: {', '.join(others)} or {last}"


def _commas(step: str) -> str:
    return re.sub(r"(#[0-9]+) ,", r"\1,", step)


_BY_OPERATOR: Mapping[str, Callable[[str, Any], str]] = {
    "filter": _filter,
    "superlative": _where,
    "comparative": _where,
    "boolean": _yes_or_no,
    "aggregate": _aggregate,
    "arithmetic": lambda step, parts: _aggregate(_commas(step), parts),
    "union": _listing,
    "discard": _listing,
    "sort": _listing,
    "intersection": _intersection,
    "comparison": _comparison,
}
