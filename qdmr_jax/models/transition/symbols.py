"""Questions and graphs as integers, and back.

A graph is the sequence `v1 [A2] v2 ... [END]`. Its symbols are NEXT_STEP (any [Ai]), END, one for
each step that can be referred to, and then the backbone's tokens.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Self

from tokenizers import Tokenizer

from qdmr_jax import limits
from qdmr_jax.errors import InputError
from qdmr_jax.search.closing import END, NEXT_STEP
from qdmr_jax.tasks.qdmr.graph import REFERENCE, Graph

FIRST_REFERENCE = 2
FIRST_TOKEN = FIRST_REFERENCE + limits.MAX_STEPS


def _check_limit(what: str, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"the {what} has {count} {unit} and the limit is {limit}; shorten it")


def _check_text(what: str, text: str, limit: int) -> None:
    _check_limit(what, len(text), limit, "characters")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {what} is not valid Unicode; give it as UTF-8") from None


def spell(step: str) -> list[str | int]:
    """A step as references and words. A word starts with a space unless glued, as in "#1,"."""
    pieces: list[str | int] = []
    for word in step.split():
        for index, piece in enumerate(REFERENCE.split(word)):
            if index % 2:
                pieces.append(int(piece))
            elif piece:
                pieces.append(piece if index else " " + piece)
    return pieces


class Codec:
    """Encodes and decodes with a byte-level tokenizer, so that any text survives the trip."""

    syntax = ";#"  # written as symbols, and so never as tokens
    keeps_spelling = True

    def __init__(self, tokenizer: Tokenizer, first: str = "<s>", last: str = "</s>") -> None:
        # A "</s>" that a user types is text.
        tokenizer.encode_special_tokens = True
        self.tokenizer = tokenizer
        start, end = tokenizer.token_to_id(first), tokenizer.token_to_id(last)
        if start is None or end is None:
            raise InputError("the tokenizer lacks <s> or </s>; use a BART's tokenizer.json")
        self.start_token, self.end_token = start, end
        self.tokens = functools.lru_cache(maxsize=2**13)(self._tokens)

    def _tokens(self, text: str) -> tuple[int, ...]:
        return tuple(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def starts_word(self, token: int) -> bool:
        """Whether the search takes this token for a new word, even where no space is before it."""
        return False

    def piece_text(self, token: int) -> str:
        """With a space first, if it starts a word."""
        return self.tokenizer.decode([token])

    def _text(self, tokens: Sequence[int]) -> str:
        return self.tokenizer.decode(tokens)

    def with_words(self, words: Iterable[str]) -> Self:
        """For a tokenizer that loses spelling: a codec that decodes these words as they are."""
        return self

    def for_question(self, question: str) -> Self:
        """Likewise, for this question's words."""
        return self

    def encode_question(self, question: str) -> list[int]:
        """`<s> question </s>`. The first word gets a space too, so it is spelled as in a graph."""
        _check_text("question", question, limits.MAX_QUESTION_CHARACTERS)
        tokens = [token for word in question.split() for token in self.tokens(" " + word)]
        if not tokens:
            raise InputError("the question is empty")
        _check_limit("question", len(tokens), limits.MAX_QUESTION_TOKENS, "subword tokens")
        return [self.start_token, *tokens, self.end_token]

    def encode_graph(self, graph: Graph) -> list[int]:
        _check_text("decomposition", "".join(graph.steps), limits.MAX_GRAPH_CHARACTERS)
        _check_limit("decomposition", len(graph.steps), limits.MAX_STEPS, "steps")
        symbols = self._symbols(graph)
        _check_limit("decomposition", len(symbols), limits.MAX_GRAPH_TOKENS, "subword tokens")
        return symbols

    def _symbols(self, graph: Graph) -> list[int]:
        symbols = []
        for step in graph.steps:
            if not any(map(self.tokens, step.split())):
                raise InputError(f"the step {step!r} has nothing that can be read; remove it")
            for piece in spell(step):
                if isinstance(piece, int):
                    symbols.append(FIRST_REFERENCE + piece - 1)
                else:
                    symbols.extend(FIRST_TOKEN + token for token in self.tokens(piece))
            symbols.append(NEXT_STEP)
        return [*symbols[:-1], END]

    def closes_step(self, symbol: int) -> bool:
        return symbol < FIRST_REFERENCE

    def decode_step(self, symbols: Sequence[int]) -> str:
        """The text of one step's symbols, given without the one that closes it."""
        text = ""
        for is_token, run in itertools.groupby(symbols, lambda symbol: symbol >= FIRST_TOKEN):
            if is_token:
                text += self._text([symbol - FIRST_TOKEN for symbol in run])
            else:
                text += "".join(f" #{symbol - FIRST_REFERENCE + 1}" for symbol in run)
        return " ".join(text.split())

    def decode_graph(self, symbols: Sequence[int]) -> Graph:
        return self.decode_graphs([symbols])[0]

    def decode_graphs(self, graphs: Iterable[Sequence[int]]) -> list[Graph]:
        """A search's graphs share most of their steps, and each is decoded once."""
        decode = functools.cache(self.decode_step)
        split = (itertools.groupby(one, lambda at: at >= FIRST_REFERENCE) for one in graphs)
        return [
            Graph(tuple(decode(tuple(run)) for is_step, run in runs if is_step)) for runs in split
        ]
