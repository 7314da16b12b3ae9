"""What a comparison chooses between: the films, where its operands are their dates."""

import re
from collections.abc import Sequence

from qdmr_jax.answering import english
from qdmr_jax.answering.items import Values, joined
from qdmr_jax.answering.plan import REFERENCE, Plan

_WORD = re.compile(r"#[0-9]+|\w+(?:[-.,]\w+)*|['\u2019]s\b|\S")


def options_of(plan: Plan, operands: Sequence[int], answers: Values) -> list[str]:
    """For each operand, the words by which the steps that lead to it differ from the others'."""
    chains = [plan.ancestors(operand) | {operand} for operand in operands]
    shared = set.intersection(*chains)
    own = [sorted(chain - shared) or [at] for chain, at in zip(chains, operands, strict=True)]
    for steps in zip(*own, strict=False):
        texts = [plan[step].text for step in steps]
        if len({REFERENCE.sub("#", text) for text in texts}) == 1:
            continue
        if all(plan[step].is_name for step in steps):
            return texts
        if _are_looked_up(plan, steps, operands, answers):
            return [answers[step].items[0].text for step in steps]
        filled = [
            REFERENCE.sub(lambda match: joined(answers[int(match[1])].texts), words)
            for words in _differences(texts, plan.question)
        ]
        if len(set(filled)) == len(filled):
            return filled
    return [joined(answers[operand].texts) for operand in operands]


def _are_looked_up(
    plan: Plan, steps: Sequence[int], operands: Sequence[int], answers: Values
) -> bool:
    """True in "Who is older, the father of A or the father of B?", which wants a person."""
    offered = [
        re.search(
            r"(?:[,:]| or| between| and) (?:the )?"
            + re.escape(plan[step].text.removeprefix("the ")),
            plan.question,
        )
        and not english.is_plural(english.head_of(plan[step].text))
        for step in steps
    ]
    are_named = all(answers[step].only and step not in operands for step in steps)
    return any(offered) and are_named


def _differences(texts: Sequence[str], question: str) -> list[str]:
    words = [list(_WORD.finditer(text)) for text in texts]
    lowered = [[word[0].lower() for word in side] for side in words]
    shortest = min(map(len, words))
    if not shortest:
        return list(texts)
    left = right = 0
    while left < shortest - 1 and len({side[left] for side in lowered}) == 1:
        left += 1
    while left + right < shortest - 1 and len({side[-1 - right] for side in lowered}) == 1:
        right += 1

    def cut(left: int, right: int) -> list[str]:
        sides = zip(texts, words, strict=True)
        return [text[side[left].start() : side[-1 - right].end()] for text, side in sides]

    def are_quoted(options: list[str]) -> bool:
        return all(option.lower() in question.lower() for option in options)

    # Names may share words, as "David Dzakhov" and "David Luna" do.
    while left and are_quoted(cut(left - 1, right)):
        left -= 1
    while right and are_quoted(cut(left, right - 1)):
        right -= 1
    return [_trimmed(option) for option in cut(left, right)]


def _trimmed(option: str) -> str:
    words = re.sub(r"['\u2019]s$", "", option).split()
    loose = english.FUNCTION_WORDS | {","}
    while len(words) > 1 and words[0] in loose - {"the"}:
        del words[0]
    while len(words) > 1 and words[-1] in loose:
        del words[-1]
    return " ".join(words) or option
