"""The graph that the rules rewrite, and their two operations on it."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.english.tokens import Annotator, Word, masked, step_tokens
from qdmr_jax.metrics.normal_form import guard

Span = tuple[int, int]  # Both ends included.

# spaCy 2.1's coarse classes, as far as the rules ask for them.
_CLASS_OF_TAG = {
    tag: word_class
    for word_class, tags in {
        "ADJ": "JJ JJR JJS",
        "ADP": "IN",
        "DET": "DT PDT WDT PRP$ WP$",
        "NOUN": "NN NNS",
        "PART": "RP TO POS",
        "PROPN": "NNP NNPS",
        "VERB": "MD VB VBD VBG VBN VBP VBZ",
    }.items()
    for tag in tags.split()
}


class Token(NamedTuple):
    """A word or a reference. Its positions are in the step that it came from."""

    text: str
    lemma: str
    word_class: str
    is_noun: bool
    target: int | None
    first: int
    last: int
    analysis: tuple[Word, ...] = ()

    @property
    def is_reference(self) -> bool:
        return self.target is not None

    @property
    def word(self) -> Word:
        return self.analysis[self.first]

    def descends_from(self, other: "Token") -> bool:
        position = self.first
        # Heads are guessed one by one, so they may form a loop.
        for _ in self.analysis:
            position = self.analysis[position].head
            if position == other.first:
                return True
        return False


@dataclasses.dataclass(slots=True)
class Node:
    """Tokens until a rule finishes the node with a label."""

    tokens: list[Token]
    edges: list[int]
    label: str | None = None
    was_blocked: bool = False
    linked_at: int = 0  # When its edges were last set, which orders a node's users.


def _reference(text: str, first: int, last: int) -> Token:
    return Token(text, text, "NOUN", True, int(text[2:-2]), first, last)


@functools.lru_cache(maxsize=1 << 12)
def _annotated(step: str, annotate: Annotator) -> tuple[Token, ...]:
    texts = step_tokens(step)
    analysis = annotate(masked(texts)) if texts else ()
    tokens = []
    for at, (text, word) in enumerate(zip(texts, analysis, strict=True)):
        if text[0] == "@" and steps.MARKED_REFERENCE.fullmatch(text):
            tokens.append(_reference(text, at, at))
        else:
            word_class, is_noun = _CLASS_OF_TAG.get(word.tag, ""), word.tag.startswith("NN")
            tokens.append(Token(text, word.lemma, word_class, is_noun, None, at, at, analysis))
    return tuple(tokens)


class Rewriter:
    """The nodes of one decomposition, and the queue of those that the rules have yet to see."""

    def __init__(self, labels: dict[int, str], annotate: Annotator) -> None:
        self.nodes = {
            number: Node(list(_annotated(label, annotate)), steps.targets(label))
            for number, label in labels.items()
        }
        self.queue = collections.deque(self.nodes)
        self.is_guarded = True
        self._clock = itertools.count(1)

    def is_blocked(self, node: Node, span: Span, exempt: str = "") -> bool:
        if self.is_guarded and guard.blocks([t.text for t in node.tokens], *span, exempt):
            node.was_blocked = True
            return True
        return False

    def is_refused(self, node: Node, span: Span, exempt: str = "") -> bool:
        return span == (0, len(node.tokens) - 1) or self.is_blocked(node, span, exempt)

    def extract(self, node: Node, spans: Sequence[Span]) -> list[Token]:
        """Moves each span that is not refused to a node of its own; returns their references."""
        allowed = [span for span in spans if not self.is_refused(node, span)]
        return self._move(node, allowed) if allowed else []

    def finish(self, node: Node, operator: str, tag: str, spans: Sequence[Span]) -> None:
        """Labels the node as a call on its spans, unless one is refused. Other words are lost."""
        # Rules that look for an operator's own phrases are not guarded against them.
        exempt = "" if operator == "FILTER" and not tag else operator
        if not any(self.is_refused(node, span, exempt) for span in spans):
            arguments = ",".join(token.text for token in self._move(node, spans))
            node.label = f"{operator}[{tag}]({arguments})" if tag else f"{operator}({arguments})"

    def _move(self, node: Node, spans: Sequence[Span]) -> list[Token]:
        tokens, kept, references, cursor = node.tokens, [], [], 0
        for start, end in spans:
            if start == end and tokens[start].is_reference:
                references.append(tokens[start])
                continue
            moved = tokens[start : end + 1]
            number = len(self.nodes) + 1
            # The number may be that of a missing step, whose node is then overwritten.
            new = self.nodes.setdefault(number, Node([], []))
            self._set_tokens(new, moved)
            self.queue.append(number)
            references.append(_reference(f"@@{number}@@", moved[0].first, moved[-1].last))
            kept += [*tokens[cursor:start], references[-1]]
            cursor = end + 1
        self._set_tokens(node, kept + tokens[cursor:])
        return references

    def _set_tokens(self, node: Node, tokens: list[Token]) -> None:
        node.tokens, node.linked_at = tokens, next(self._clock)
        node.edges = list(dict.fromkeys(t.target for t in tokens if t.target is not None))
