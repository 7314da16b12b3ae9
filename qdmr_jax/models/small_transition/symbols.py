"""Questions and graphs as an uncased BERT's word pieces."""

import collections
import copy
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Self

from tokenizers import Tokenizer

from qdmr_jax.errors import InputError
from qdmr_jax.models.small_transition.spelling import Atom, Pieces, spelled
from qdmr_jax.models.transition.symbols import Codec

# The question's first token tells the model which level to write.
LEVEL_TOKENS = {"low": "[CLS]", "high": "[MASK]"}
_INNER = "##"  # marks a piece that does not start a word


class PieceCodec(Codec):
    """Word pieces lose much of a word's spelling, so decoding looks it up where it came from."""

    keeps_spelling = False

    def __init__(self, tokenizer: Tokenizer, level: str = "low") -> None:
        if None in map(tokenizer.token_to_id, [*LEVEL_TOKENS.values(), "[SEP]"]):
            raise InputError("the tokenizer lacks [CLS], [MASK] or [SEP]; use a BERT's")
        super().__init__(tokenizer, LEVEL_TOKENS[level], "[SEP]")
        self._piece = functools.cache(lambda token: tokenizer.id_to_token(token) or "")
        self._atoms = functools.lru_cache(maxsize=2**11)(self._atoms_of)
        self._question: Sequence[Atom] = ()
        self._known: dict[Pieces, list[Sequence[Atom]]] = {}

    def starts_word(self, token: int) -> bool:
        return not self._piece(token).startswith(_INNER)

    def piece_text(self, token: int) -> str:
        piece = self._piece(token)
        return f" {piece}" if self.starts_word(token) else piece.removeprefix(_INNER)

    def _plain_atoms(self, tokens: Sequence[int]) -> list[Atom]:
        starts = [at for at, token in enumerate(tokens) if not at or self.starts_word(token)]
        runs = (tuple(tokens[a:b]) for a, b in itertools.pairwise([*starts, len(tokens)]))
        return [
            Atom(run, text := "".join(map(self.piece_text, run)).lstrip(), text) for run in runs
        ]

    def _atoms_of(self, word: str) -> Sequence[Atom]:
        """Each reaches to the next, so that it keeps the marks that the tokenizer drops."""
        encoding = self.tokenizer.encode(word, add_special_tokens=False)
        spans = zip(encoding.ids, encoding.offsets, strict=True)
        cuts = [start for token, (start, _) in spans if self.starts_word(token)][1:]
        bounds = itertools.pairwise([0, *cuts, None])
        return [
            atom._replace(text=word[start:end], is_attached=bool(start))
            for atom, (start, end) in zip(self._plain_atoms(encoding.ids), bounds, strict=False)
        ]

    def with_words(self, words: Iterable[str]) -> Self:
        """Later words come before earlier ones; among these, lower case comes first."""
        known: dict[Pieces, list[Sequence[Atom]]] = collections.defaultdict(list)
        for atoms in filter(None, map(self._atoms, sorted(words, reverse=True))):
            known[atoms[0].pieces].append(atoms)
        for first, earlier in self._known.items():
            known[first] += earlier
        extended = copy.copy(self)
        extended._known = dict(known)
        return extended

    def for_question(self, question: str) -> Self:
        bound = copy.copy(self)
        bound._question = [atom for word in question.split() for atom in self._atoms(word)]
        return bound

    def _text(self, tokens: Sequence[int]) -> str:
        return spelled(self._plain_atoms(tokens), self._question, self._known)
