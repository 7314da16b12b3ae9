"""Unlabelled questions in all the styles that the shipped models know."""

import random
import tomllib
from collections.abc import Iterable

from qdmr_jax.tasks.qdmr.model_labelled import FOLDER, Templates, words_of

# Near to BREAK's mix of sources, with some everyday questions.
SHARES = {
    "low": {
        "clevr": 26,
        "nlvr2": 21,
        "comqa": 12,
        "drop_history": 9,
        "drop_football": 7,
        "spider": 7,
        "atis": 6,
        "cwq": 6,
        "constraints_low": 6,
    },
    "high": {
        "hotpot": 24,
        "drop_history": 20,
        "drop_football": 16,
        "cwq": 15,
        "multihop": 15,
        "constraints_high": 10,
    },
}
_MAX_DRAWS = 100


def _styles(level: str) -> list[Templates]:
    unlabelled = tomllib.loads((FOLDER / "questions_only.toml").read_text(encoding="utf-8"))

    def read(name: str) -> Templates:
        if name not in unlabelled["styles"]:
            return Templates.read(FOLDER / f"{name}.toml")
        templates = [(weight, text, "unlabelled") for weight, text in unlabelled["styles"][name]]
        return Templates(name, unlabelled["words"], templates)

    return [read(name) for name in SHARES[level]]


def general_questions(level: str, count: int, known_questions: Iterable[str] = ()) -> list[str]:
    """At most `count`, which differ in their words from each other and from the known ones."""
    styles, weights = _styles(level), list(SHARES[level].values())
    taken, chance, questions = set(map(words_of, known_questions)), random.Random(0), []
    for _ in range(count):
        (style,) = chance.choices(styles, weights)
        for _ in range(_MAX_DRAWS):
            question = style.draw(chance)[0].replace(" ?", "?")
            if words_of(question) not in taken:
                taken.add(words_of(question))
                questions.append(question)
                break
    return questions
