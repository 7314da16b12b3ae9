"""What a decomposition loses of its question."""

import functools
import math
import re
from collections.abc import Sequence

from qdmr_jax.tasks.qdmr import word_classes as classes
from qdmr_jax.tasks.qdmr.language import looks_english
from qdmr_jax.tasks.qdmr.word_matching import (
    Word,
    asks_yes_or_no,
    is_negation,
    is_period,
    lacking_places,
    split_words,
)
from qdmr_jax.tasks.qdmr.word_table import WordTable, word_table

__all__ = ["looks_english", "omission_cost", "omitted_words"]

# An ordinary word that golds drop more often than this is not worth a warning.
MAX_DROP_RATE = 0.1
_LATER_QUESTION = re.compile(
    rf"(?:\band|\?) +(?=(?:{'|'.join(sorted(classes.QUESTION_WORDS))})\b)", re.IGNORECASE
)


def omitted_words(
    question: str, steps: Sequence[str], table: WordTable | None = None
) -> tuple[str, ...]:
    """The words of the question that matter and that no step carries, as typed and in order.

    The opening verb of a yes/no question counts as omitted unless the last step gives yes or no.
    """
    table = table or word_table()
    words, forms, lacking = _compared(question, tuple(steps), table)
    lost_question = _lost_later_question(question, words, lacking)
    omitted: dict[object, str] = {}
    for place in lacking:
        matters = _sets_constraint(forms, place, lacking)
        if matters is None:
            matters = _is_name(question, words[place]) or _is_content(forms, place, table)
        if matters or place in lost_question:
            key = place if is_negation(forms, place) else forms[place]
            omitted.setdefault(key, words[place].text)
    return tuple(omitted.values())


def omission_cost(question: str, steps: Sequence[str], table: WordTable | None = None) -> float:
    """The sum, over the words that the steps lack, of -log(how often golds drop that word)."""
    table = table or word_table()
    _, forms, lacking = _compared(question, tuple(steps), table)
    return math.fsum(-math.log(table.drop_rate(forms[place])) for place in lacking)


@functools.lru_cache(maxsize=16)  # the reranker asks twice of each candidate, and the result again
def _compared(
    question: str, steps: tuple[str, ...], table: WordTable
) -> tuple[list[Word], list[str], list[int]]:
    words = split_words(question)
    forms = [word.form for word in words]
    return words, forms, lacking_places(forms, steps, table.lemmas)


def _sets_constraint(forms: Sequence[str], place: int, lacking: list[int]) -> bool | None:
    """Settles the closed classes from their neighbours. None for any other word."""
    form = forms[place]
    before = forms[place - 1] if place else ""
    after = forms[place + 1] if place + 1 < len(forms) else ""
    if is_negation(forms, place) or is_period(forms, place):
        return True
    if place == 0 and asks_yes_or_no(forms):
        return True
    match form:
        case "many":
            return before == "how" and classes.UNITS.isdisjoint(forms[place + 1 : place + 3])
        case "last" if "did" in forms[:place] and not after:  # the verb
            return False
        case "long":
            return before == "how"
        case "each" | "per":
            return after not in ("of", "other", "one", "image", "cent", "")
        case "every" | "all" if asks_yes_or_no(forms):
            return before != "at"
        case "least" if after == "one":  # steps may just say that there is one, but not "is one"
            return place + 1 not in lacking
        case "one":
            is_pronoun = before in ("which", "the", "this", "that", "each", "any", "least")
            return not is_pronoun and after not in ("image", "of", "")
        case "single" | "pair" | "once":
            return False
        case "two" | "three" | "four" if before in ("the", "these", "those", "his", "her", "their"):
            # "The two images" only points at them; "the two largest" sets a limit.
            return after.endswith("est") or not classes.CONSTRAINT_WORDS.isdisjoint(forms[place:])
    if form in classes.CONSTRAINT_WORDS or form in classes.NUMBERS or form[0].isdigit():
        return True
    return None


def _is_name(question: str, word: Word) -> bool:
    if question.isupper() or word.form == "i":
        return False
    if word.form in classes.FUNCTION_WORDS:
        return len(word.text) > 1 and word.text.isupper()  # "US", "IT"
    opens_sentence = question[: word.start].rstrip()[-1:] in ("", ".", "?", "!")
    return word.text[0].isupper() and not opens_sentence


def _is_content(forms: Sequence[str], place: int, table: WordTable) -> bool:
    form = forms[place]
    if form in classes.FUNCTION_WORDS or form in classes.GENERIC_WORDS:
        return False
    if "or" in forms[place:] and not {"which", "what"}.isdisjoint(forms[max(0, place - 2) : place]):
        return False  # in "Which band came first, A or B?" the choices say what they are
    return table.drop_rate(form) <= MAX_DROP_RATE


def _lost_later_question(question: str, words: Sequence[Word], lacking: list[int]) -> list[int]:
    """The words of "... and when did it happen?" if none is carried. Even light ones matter."""
    if not (found := _LATER_QUESTION.search(question)):
        return []
    places = [
        place
        for place, word in enumerate(words)
        if word.start >= found.end() and word.form not in classes.FUNCTION_WORDS
    ]
    return places if set(places) <= set(lacking) else []
