"""Model-labelled examples, drawn from the files in templates/. See docs/contributing.md."""

import dataclasses
import random
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph

FOLDER = Path(__file__).parent / "templates"
# Each file's part of the examples, for how common its questions are in BREAK and how hard.
SHARES = {"nlvr2": 0.38, "comqa": 0.18, "drop_history": 0.2, "drop_football": 0.16, "cwq": 0.08}
CONSTRAINT_SHARES = {
    "low": {"constraints_low": 1.0},
    "high": {"constraints_high": 0.5, "multihop": 0.5},
}
_MAX_REPEATED_DRAWS = 1000
_LOWER_CASE_SHARE = 0.08
_UNPUNCTUATED_SHARE = 0.15

_SLOT = re.compile(r"\{(?P<draw>(?P<list>[a-z_]+)\d?)(?:\.(?P<form>\d))?(?P<capital>\^?)\}")
_CHOICE = re.compile(r"\[([^\[\]]*)\]")
# "@1" is the step before, so that a slot may stand for any number of steps.
_STEPS_BACK = re.compile(r"@(\d)")


def _numbered(step: str, number: int) -> str:
    return _STEPS_BACK.sub(lambda back: f"#{number - int(back[1])}", step)


@dataclasses.dataclass(frozen=True)
class Templates:
    """One file: word lists, and pairs of a question and a decomposition with slots for them."""

    source: str
    words: Mapping[str, Sequence[str]]
    templates: Sequence[tuple[int, str, str]]  # each with its weight first

    @classmethod
    def read(cls, path: Path) -> "Templates":
        """Reads a file, with the word lists of the one that its `include` names."""
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        if "include" in table:
            included = path.with_name(table.pop("include")).read_text(encoding="utf-8")
            table["words"] = tomllib.loads(included)["words"] | table.get("words", {})
        return cls(**table)

    def fill(self, question: str, steps: str, chance: random.Random) -> tuple[str, Graph]:
        drawn: dict[str, str] = {}
        forms: dict[str, list[str]] = {}

        def filled_slot(slot: re.Match[str]) -> str:
            draw = slot["draw"]
            if draw not in drawn:
                unused = [word for word in self.words[slot["list"]] if word not in drawn.values()]
                drawn[draw] = chance.choice(unused or self.words[slot["list"]])
                forms[draw] = [filled(form) for form in drawn[draw].split("/")]
            text = forms[draw][int(slot["form"] or 0)]
            return text[:1].upper() + text[1:] if slot["capital"] else text

        def filled(text: str) -> str:
            text = _CHOICE.sub(lambda choice: chance.choice(choice[1].split("|")), text)
            return " ".join(_SLOT.sub(filled_slot, text).split())

        question = filled(question)
        numbered = (_numbered(step, at) for at, step in enumerate(filled(steps).split(";"), 1))
        return question, Graph.from_text(";".join(numbered))

    def draw(self, chance: random.Random) -> tuple[str, Graph]:
        weights = [weight for weight, _, _ in self.templates]
        _, question, steps = chance.choices(self.templates, weights)[0]
        return self.fill(question, steps, chance)


def words_of(question: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", question.lower()))


def model_labelled(count: int, known_questions: Iterable[str]) -> list[Example]:
    """Examples whose questions differ from each other and from the known ones, in their words.

    Short questions are easily made twice, so the known ones must include all of dev and test.
    """
    return _examples(SHARES, Templates.draw, count, known_questions)


def constraint_examples(level: str, count: int, known_questions: Iterable[str]) -> list[Example]:
    """Examples that keep every negation, number, date, name and hop of their questions.

    The level is "low" or "high". Questions are new in the same sense as `model_labelled`'s.
    """
    return _examples(CONSTRAINT_SHARES[level], _draw_as_typed, count, known_questions)


def _draw_as_typed(templates: Templates, chance: random.Random) -> tuple[str, Graph]:
    """A draw that now and then lacks its capitals or its last mark, as users' questions do."""
    question, graph = templates.draw(chance)
    text, mark = question[:-1].rstrip(), question[-1]
    is_bare = chance.random() < _UNPUNCTUATED_SHARE or text.endswith(mark)  # as after "Inc."
    question = text if is_bare else text + mark
    if chance.random() < _LOWER_CASE_SHARE:
        return question.lower(), Graph(tuple(step.lower() for step in graph.steps))
    return question[0].upper() + question[1:], graph


def _examples(
    shares: Mapping[str, float],
    draw: Callable[[Templates, random.Random], tuple[str, Graph]],
    count: int,
    known_questions: Iterable[str],
) -> list[Example]:
    taken = set(map(words_of, known_questions))
    files = {name: Templates.read(FOLDER / f"{name}.toml") for name in shares}
    chance = random.Random(0)  # runs that differ in their seed have the same data
    examples: list[Example] = []
    for name in chance.choices(list(shares), list(shares.values()), k=count):
        for _ in range(_MAX_REPEATED_DRAWS):
            question, graph = draw(files[name], chance)
            if words_of(question) not in taken:
                break
        else:
            raise InputError("the templates have run out; ask for fewer model-labelled examples")
        taken.add(words_of(question))
        examples.append(Example(f"{files[name].source}_model_{len(examples)}", question, graph))
    return examples
