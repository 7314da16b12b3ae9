"""What HSP's stages write (the paper's Table 1), each as tokens with spaces between them."""

import itertools
import operator
import re
from typing import Protocol

from qdmr_jax.tasks.cwq import sparql

# The decomposed representation, the semantic representation and the logical form.
DR, SR, LF = STAGES = ("dr", "sr", "lf")
SEPARATOR = "#"
# Tokens, with the one that ends a sequence. The longest in 7,050 rows of CWQ: 28, 31, 22, 89.
MAX_TOKENS = {"question": 128, DR: 160, SR: 96, LF: 256}

_LETTERS = r"[^\s!-/:-@\[-^`{-~\u2018-\u201f]+"  # \w would cut a word at a combining mark
_WORD = re.compile(rf"{sparql.ENTITY}|{_LETTERS}(?:[-./:&]{_LETTERS})*|['\u2019]s\b|\S")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")


def words(text: str) -> list[str]:
    """Keeps the case. Numbers lose their commas, as they do in queries."""
    return _WORD.findall(_THOUSANDS.sub("", text))


def _shared_start(first: list[str], second: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))


def decomposed(machine_question: str, seed_question: str, question_type: str) -> str:
    """DR: the seed question, and what CWQ's template added to it. "" if they cannot be told."""
    machine, seed = (text.replace("?", " ").split() for text in (machine_question, seed_question))
    if question_type == "composition":
        start = _shared_start(machine, seed)
        end = len(machine) - _shared_start(machine[start:][::-1], seed[start:][::-1])
        parts = machine[start:end], [*machine[:start], sparql.ENTITY, *machine[end:]]
    else:
        continues = machine[: len(seed) + 1] == [*seed, "and"]
        parts = seed, machine[len(seed) + 1 :] if continues else []
    tokens = [[word for word in words(" ".join(part)) if word != SEPARATOR] for part in parts]
    return f" {SEPARATOR} ".join(map(" ".join, tokens)).lower() if seed and all(tokens) else ""


def semantic(question_type: str, normal_query: str) -> str:
    """SR: the question's type, then its query's predicates. "" without a type."""
    parts = [question_type, *sparql.predicates(normal_query)]
    return f" {SEPARATOR} ".join(parts) if question_type else ""


class Labelled(Protocol):
    """A row of CWQ."""

    @property
    def sparql(self) -> str | None: ...
    @property
    def compositionality_type(self) -> str | None: ...
    @property
    def machine_question(self) -> str | None: ...
    @property
    def webqsp_question(self) -> str | None: ...


def gold_representations(row: Labelled) -> dict[str, str]:
    """By stage, with "" for any that the row does not give."""
    question_type = "_".join((row.compositionality_type or "").lower().split())
    query = sparql.normalise(row.sparql or "")
    return {
        DR: decomposed(row.machine_question or "", row.webqsp_question or "", question_type),
        SR: semantic(question_type, query),
        LF: query,
    }


def split_parts(representation: str) -> tuple[str, ...]:
    """DR's sub-questions, or SR's type and predicates."""
    parts = re.split(rf"(?<!\S){SEPARATOR}(?!\S)", representation)
    return tuple(part.strip() for part in parts if part.strip())
