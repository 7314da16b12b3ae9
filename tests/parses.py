"""Parses, a parser and a collection that need no model."""

import re

from qdmr_jax import Decomposition, InputError, Step
from qdmr_jax.tasks.qdmr.graph import references
from qdmr_jax.tasks.qdmr.operators import operator_of


def parse_of(steps, question="Why?", **fields):
    texts = [text.strip() for text in steps.split(";")]
    return Decomposition(
        question_text=question,
        steps=tuple(Step(text, references(text), operator_of(text), -0.1) for text in texts),
        **fields,
    )


CHAIN = "Where was the director of Jaws born?"
CONTEST = "Which film has the older director, Jaws or Alien?"
STEPS = {
    CHAIN: "director of Jaws ;where was #1 born",
    CONTEST: "director of Jaws ;director of Alien ;when was #1 born ;when was #2 born "
    ";which is the lowest of #3 , #4",
}
JAWS = "Jaws has the director Steven Spielberg."
ALIEN = "Alien has the director Ridley Scott."
SPIELBERG = "Steven Spielberg was born in Cincinnati in 1946."
SCOTT = "Ridley Scott was born in South Shields in 1937."
PASSAGES = [JAWS, ALIEN, "Jaws is also a novel.", "A film needs a director.", SPIELBERG, SCOTT]
FACTS = {
    "Who is the director of Jaws?": "Steven Spielberg",
    "Who is the director of Alien?": "Ridley Scott",
    "Where was Steven Spielberg born?": "Cincinnati",
    "When was Steven Spielberg born?": "1946",
    "When was Ridley Scott born?": "1937",
}


class FakeParser:
    def parse(self, question):
        if question not in STEPS:
            raise InputError("the question is too long")
        return parse_of(STEPS[question], question)


def search(question):
    """The two passages that share the most words with the question."""

    def words(text):
        return set(re.findall(r"[A-Z]\w+|director|born", text))

    return sorted(PASSAGES, key=lambda passage: -len(words(passage) & words(question)))[:2]


def read(question, passages):
    """The right answer, but only if the passages have it."""
    answer = FACTS.get(question, "")
    return answer if any(answer in passage for passage in passages) else ""
