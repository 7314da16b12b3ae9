"""Gives back what an uncased tokenizer loses: case, accents, and the spaces around punctuation."""

import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from qdmr_jax.tasks.qdmr.lexicon import BREAK_WORDS

Pieces = tuple[int, ...]  # the tokens of one run of letters and digits, or of one mark

_LEAST_STEM = 3
_POSSESSIVE = re.compile(r" ?(['\u2019]) ?s\b")  # which BREAK sets apart


class Atom(NamedTuple):
    """What the tokenizer takes for a word."""

    pieces: Pieces
    text: str  # as it was typed
    plain: str  # as the tokenizer would write it
    is_attached: bool = False  # no space stands before it


def _shared(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of their common start."""
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, one, other)))


def _run_length(written: Sequence[Atom], source: Sequence[Atom]) -> int:
    return _shared([atom.pieces for atom in written], [atom.pieces for atom in source])


def _copied(written: Sequence[Atom], question: Sequence[Atom]) -> list[Atom]:
    """The question's longest run of atoms that `written` begins with."""
    starts = [at for at, atom in enumerate(question) if atom.pieces == written[0].pieces]
    runs = [[*question[at : at + _run_length(written, question[at:])]] for at in starts]
    run = max(runs or [[]], key=len)
    # Alone, these are BREAK's words, and not the start of a sentence or a part of a title.
    if all(atom.plain in BREAK_WORDS and not atom.text[1:].isupper() for atom in run):
        return [atom._replace(text=atom.plain) for atom in run]
    if run[0] is question[0] and run[0].text.istitle() and run[0].plain in BREAK_WORDS:
        run[0] = run[0]._replace(text=run[0].plain)
    return run


def _inflected(atom: Atom, question: Sequence[Atom]) -> Atom:
    """Spelled like the question's word with the same stem, as "Beatle" is from "Beatles"."""
    alike = (other for other in question if len(other.text) == len(other.plain))
    stems = (other.text[: _shared(atom.plain, other.plain)] for other in alike)
    stem = max(stems, key=len, default="")
    return atom._replace(text=stem + atom.plain[len(stem) :]) if len(stem) >= _LEAST_STEM else atom


def _runs(
    written: Sequence[Atom],
    question: Sequence[Atom],
    known: Mapping[Pieces, Sequence[Sequence[Atom]]],
) -> Iterator[Sequence[Atom]]:
    while written:
        words = known.get(written[0].pieces, ())
        whole = (word for word in words if _run_length(written, word) == len(word))
        runs: list[Sequence[Atom]] = [_copied(written, question), *whole]
        run = max(runs, key=len)
        run = run or [_inflected(written[0], question)]
        yield run
        written = written[len(run) :]


def spelled(
    written: Sequence[Atom],
    question: Sequence[Atom],
    known: Mapping[Pieces, Sequence[Sequence[Atom]]],
) -> str:
    """`known` has the lexicon's words, by their first atom. The question's spelling comes first."""
    text = ""
    for run in _runs(written, question, known):
        for at, atom in enumerate(run):
            following = run[at + 1] if at + 1 < len(run) else None
            # BREAK sets a comma apart, unless it is within a number.
            is_apart = atom.text == "," and not (following and following.is_attached)
            text += atom.text if at and atom.is_attached and not is_apart else f" {atom.text}"
    text = re.sub(r"(?<=\d)%(?!\S)", " %", _POSSESSIVE.sub(r" \1s", text))
    return re.sub(r"#(?=\d)", "# ", text)  # which is text, and no reference
