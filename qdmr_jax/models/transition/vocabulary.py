"""One question's vocabulary (Eq. 4) in tokens: a set for the softmax and a trie for the search."""

import functools
from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from qdmr_jax.errors import InputError
from qdmr_jax.limits import MAX_EXTRA_WORDS
from qdmr_jax.models.transition.symbols import Codec, spell
from qdmr_jax.tasks.qdmr.graph import REFERENCE, Graph
from qdmr_jax.tasks.qdmr.lexicon import question_words

# Values of Trie.parent that are not nodes.
WORD_START = -1
ANY_TOKEN = -2
UNREACHABLE = -3

A = TypeVar("A")


class Trie(NamedTuple, Generic[A]):
    """The allowed words, as arrays with an entry for each node."""

    token: A
    parent: A
    ends_word: A
    in_softmax: A  # true at one node for each distinct token


class _TrieBuilder:
    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.nodes: dict[tuple[int, int], int] = {}
        self.word_ends: set[int] = set()

    def with_words(self, spellings: Iterable[str]) -> "_TrieBuilder":
        grown = _TrieBuilder(self.codec)
        grown.nodes, grown.word_ends = dict(self.nodes), set(self.word_ends)
        for spelling in sorted(spellings):
            # Text glued to a reference can be scored, but the search never proposes it.
            node = WORD_START if spelling.startswith(" ") else UNREACHABLE
            for token in self.codec.tokens(spelling):
                if self.codec.starts_word(token):
                    grown.word_ends.add(node)
                    node = WORD_START
                node = grown.nodes.setdefault((node, token), len(grown.nodes))
            grown.word_ends.add(node)
        return grown

    def build(self) -> Trie[np.ndarray]:
        parent, token = np.array(list(self.nodes), np.int32).T
        ends_word, in_softmax = np.zeros((2, len(token)), bool)
        ends_word[list(self.word_ends - {WORD_START, UNREACHABLE})] = True
        in_softmax[np.unique(token, return_index=True)[1]] = True
        return Trie(token, parent, ends_word, in_softmax)


class Vocabulary:
    """V_q and V_const for any question. With no lexicon, all of the backbone's tokens."""

    def __init__(self, codec: Codec, lexicon: Sequence[str] | None) -> None:
        self._codec = codec
        self._is_full = lexicon is None
        self._constant = frozenset(" " + word for word in lexicon or ())
        self._constant_trie = _TrieBuilder(codec).with_words(self._constant)
        self._constant_tokens = {token for _, token in self._constant_trie.nodes}
        self.shared_tokens = sorted(self._constant_tokens)
        self.with_words = functools.lru_cache(maxsize=8)(self._with_words)

    def _with_words(self, words: tuple[str, ...]) -> "Vocabulary":
        """These join the constant lexicon, spelled as they are."""
        if len(words) > MAX_EXTRA_WORDS or sum(map(len, words)) > 20 * MAX_EXTRA_WORDS:
            raise InputError(
                f"there are {len(words):,} extra words, of {sum(map(len, words)):,} characters; "
                f"the limits are {MAX_EXTRA_WORDS:,} and {20 * MAX_EXTRA_WORDS:,}, so give fewer"
            )
        for word in words:
            if ";" in word or REFERENCE.search(word) or not word.isprintable():
                raise InputError(f"a step cannot hold the word {word!r}; leave it out")
        if self._is_full:
            return self
        return Vocabulary(self._codec, [*(word[1:] for word in self._constant), *words])

    def _own_words(self, question: str, graph: Graph | None) -> set[str]:
        words = {" " + word for word in question_words(question)}
        # A given graph's words join the vocabulary, so that its probability is never zero.
        for step in graph.steps if graph else ():
            words.update(piece for piece in spell(step) if isinstance(piece, str))
        return words - self._constant

    def unknown_words(self, question: str, graph: Graph) -> set[str]:
        """The words of the graph that the search could not write for this question."""
        if self._is_full:
            return set()
        return self._own_words(question, graph) - self._own_words(question, None)

    def own_tokens(self, question: str, graph: Graph) -> list[int]:
        """The tokens of this example's softmax that are not among `shared_tokens`."""
        if self._is_full:
            return []
        tokens = set().union(*map(self._codec.tokens, self._own_words(question, graph)))
        return sorted(tokens - self._constant_tokens)

    def trie(self, question: str, graph: Graph | None = None) -> Trie[np.ndarray]:
        if self._is_full:
            return self._every_token
        return self._constant_trie.with_words(self._own_words(question, graph)).build()

    @functools.cached_property
    def _every_token(self) -> Trie[np.ndarray]:
        tokenizer = self._codec.tokenizer
        tokens = np.arange(tokenizer.get_vocab_size(), dtype=np.int32)
        texts = tokenizer.decode_batch(tokens[:, None].tolist())
        parent = np.array([_place_in_word(text, self._codec.syntax) for text in texts], np.int32)
        ends_word = np.array([text != " " for text in texts])
        return Trie(tokens, parent, ends_word, np.ones(len(tokens), bool))


def _place_in_word(text: str, syntax: str) -> int:
    """Where a token may stand when there is no lexicon. Syntax and special tokens, nowhere."""
    if not text or not text.isprintable() or any(mark in text for mark in syntax):
        return UNREACHABLE
    return WORD_START if text.startswith(" ") else ANY_TOKEN
