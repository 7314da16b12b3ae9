"""A question's steps, made ready to ask."""

import dataclasses
import itertools
import re
from collections.abc import Sequence
from typing import Any

from qdmr_jax.answering import english
from qdmr_jax.answering.arguments import arguments_of
from qdmr_jax.answering.phrasing import is_noun_phrase, question_of
from qdmr_jax.tasks.qdmr.operators import operator_of
from qdmr_jax.tasks.qdmr.spelling import respell

REFERENCE = re.compile(r"#([0-9]{1,9})")
_NAME_PARTICLES = english.FUNCTION_WORDS - english.RELATIVES | {"de", "la", "van", "von", "da", "&"}
_OPENERS = english.RELATIVES | {"if", "what", "how"}


@dataclasses.dataclass(frozen=True)
class PlannedStep:
    number: int
    text: str  # in the question's spelling
    question: str
    operator: str
    arguments: dict[str, Any]
    references: tuple[int, ...]  # each once
    is_name: bool  # it only names something, and so is its own answer


@dataclasses.dataclass(frozen=True)
class Plan:
    question: str
    steps: tuple[PlannedStep, ...]

    def __getitem__(self, number: int) -> PlannedStep:
        return self.steps[number - 1]

    def wording_of(self, step: PlannedStep) -> str:
        """What asked for a step's inputs, which tells whether 1999 is a year or an amount."""
        return " ".join(self[number].text for number in step.references)

    def ancestors(self, number: int) -> set[int]:
        """The steps that a step needs, directly or not."""
        found = set(self[number].references)
        for earlier in range(number - 1, 0, -1):
            if earlier in found:
                found.update(self[earlier].references)
        return found


def plan(steps: Sequence[str], question: str) -> Plan:
    """Takes any steps. A reference to no earlier step is left as text."""
    if len(steps) == 1:
        whole = PlannedStep(1, steps[0], question, "select", {"subject": steps[0]}, (), False)
        return Plan(question, (whole,))
    texts = [_closed(_recased(respell(step, question), question), question) for step in steps]
    parts = [arguments_of(text) for text in texts]
    names = {
        number: english.with_article(text) if text[0].islower() and not text.islower() else text
        for number, text in enumerate(texts, start=1)
        if _is_name(text, question) and _stands_for_one_thing(number, texts, parts)
    }
    planned = []
    for number, (text, arguments) in enumerate(zip(texts, parts, strict=True), start=1):
        asked = REFERENCE.sub(lambda match: names.get(int(match[1]), match[0]), question_of(text))
        earlier = dict.fromkeys(n for n in _references(text) if 0 < n < number)
        planned.append(
            PlannedStep(
                number, text, asked, operator_of(text), arguments, tuple(earlier), number in names
            )
        )
    return Plan(question, tuple(planned))


def _references(text: str) -> list[int]:
    return [int(number) for number in REFERENCE.findall(text)]


def _closed(step: str, question: str) -> str:
    """Gives "Get Low (Song" the bracket that closes it in the question."""
    opened = re.search(r"\([^()]+$", step)
    return f"{step})" if opened and f"{opened[0]})" in question else step


def _recased(step: str, question: str) -> str:
    """Gives "the Snowman" the capital that "The Snowman" has in the question."""
    words = step.split()
    asked = [word.strip('"“”?') for word in question.split()][1:]
    for pair in itertools.pairwise(asked):
        for at in range(len(words) - 1):
            is_copy = [word.lower() for word in words[at : at + 2]] == [w.lower() for w in pair]
            is_name = any(w[:1].isupper() and w.lower() not in english.FUNCTION_WORDS for w in pair)
            if is_copy and is_name and not question.isupper() and words[at].lower() not in _OPENERS:
                words[at : at + 2] = pair
    return " ".join(words)


def _is_name(text: str, question: str) -> bool:
    """Tells "Jaws" and "the film Jaws" from "director of Jaws" and "the President of France"."""
    words = re.sub(r"(?i)^the ", "", text).split()
    if not words or REFERENCE.search(text) or not is_noun_phrase(text):
        return False
    if " ".join(words).lower() not in question.lower().replace('"', ""):
        return False
    head = english.head_of(text)
    if english.is_person(head) and f"{head} of " in text:
        return False
    if question[1:].islower():  # typed without capitals, so only the shape tells
        is_plain = not english.FUNCTION_WORDS & set(words) and not re.search(r"est\b|'s", text)
        return is_plain and len(words) <= 3 and not any(map(english.is_person, words))
    if len(words) > 1 and words[0].islower() and words[1][0].isupper():
        if words[0].endswith("st") or english.is_plural(words[0]):  # "first", "largest"
            return False
        del words[0]
    capitalised = [not word[0].islower() for word in words]
    return (
        capitalised[0]
        and capitalised[-1]
        and all(up or word in _NAME_PARTICLES for up, word in zip(capitalised, words, strict=True))
    )


def _stands_for_one_thing(number: int, texts: list[str], parts: list[dict[str, Any]]) -> bool:
    """Whether later steps ask about the step, rather than count it or choose from it."""
    users = [at for at in range(number, len(texts)) if number in _references(texts[at])]
    takes_a_set = ("filter", "aggregate", "group", "superlative", "comparative", "discard", "sort")
    if not users or (texts[number - 1].islower() and english.is_plural(texts[number - 1])):
        return False
    for at in users:
        operator, whole = operator_of(texts[at]), (parts[at].get("subject"), parts[at].get("key"))
        if operator in takes_a_set and number in (*whole, parts[at].get("value")):
            return False
        if operator in ("arithmetic", "union") or re.search(
            rf"\b(?:any|many) #{number}\b", texts[at]
        ):
            return False
    return True
