"""HSP's one vocabulary, for questions and for all that is written. Its baselines use it too."""

import collections
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from qdmr_jax.errors import InputError
from qdmr_jax.tasks.cwq.example import CwqExample
from qdmr_jax.tasks.cwq.representations import DR, MAX_TOKENS, words

QUESTION = "question"
SPECIAL_WORDS = ("<unk>", "<bos>", "<eos>")
UNK, BOS, EOS = range(3)

_PENN_TREEBANK = (
    "CC CD DT EX FW IN JJ JJR JJS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP TO UH "
    "VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB"
)
# The first is for anything else: punctuation, a predicate, a decoder's input.
TAGS = ("", *_PENN_TREEBANK.split())
_TAG_IDS = {tag: index for index, tag in enumerate(TAGS)}
_MOST_WORDS = 30_000


@functools.cache
def _tagger() -> Callable[[list[str]], list[list[str]]]:
    """Pattern's tagger, which TextBlob bundles with its tables."""
    from textblob.en import parser  # takes a second to import

    parser.find_tags(["load"])  # the tables load lazily, which is not safe among threads
    return parser.find_tags


def count_vocabulary(
    examples: Sequence[CwqExample], min_count: int, marks: Sequence[str] = ()
) -> tuple[str, ...]:
    """The frequent English words, and every token of the formal texts: queries and SR."""
    english = (text.lower() for example in examples for text in (example.question, example.dr))
    counts = collections.Counter(word for text in english for word in words(text))
    frequent = [word for word, count in counts.most_common(_MOST_WORDS) if count >= min_count]
    tokens = sorted({token for one in examples for token in f"{one.sr} {one.lf}".split()})
    return tuple(dict.fromkeys([*SPECIAL_WORDS, *marks, *tokens, *frequent]))


def question_words(question: str) -> list[str]:
    """Raises InputError for a question that is refused."""
    if not (found := words(question)):
        raise InputError("the question is empty")
    check_length(QUESTION, found)
    return found


def stage_words(example: CwqExample, stage: str) -> list[str]:
    """Raises InputError for an example that cannot be learnt from."""
    if not (found := getattr(example, stage).split()):
        raise InputError(f"its {stage} cannot be derived from its columns")
    check_length(stage, found)
    return found


def check_length(kind: str, tokens: Sequence[str]) -> None:
    if len(tokens) >= MAX_TOKENS[kind]:
        raise InputError(
            f"the {kind} has {len(tokens)} tokens and the limit is {MAX_TOKENS[kind] - 1}; "
            "shorten it"
        )


class Sentence(NamedTuple):
    """A question, or what a stage writes. Each field ends with an entry for EOS.

    In the extended vocabulary, an unknown word is the vocabulary's size plus its first position in
    the sequence that it is copied from.
    """

    ids: Sequence[int]
    tags: Sequence[int]
    offered: Sequence[int]  # in the extended vocabulary of a stage that copies from it
    target: Sequence[int]  # in that of the stage that writes it


class CwqVocabulary:
    def __init__(self, known: Sequence[str], tags: bool, copy: bool) -> None:
        self._known, self._copy = known, copy
        self._ids = {word: index for index, word in enumerate(known)}
        self._tag = _tagger() if tags else None

    def _extended(self, tokens: Sequence[str], source: Sequence[str]) -> list[int]:
        copied = [word.lower() for word in source] if self._copy else []
        return [
            self._ids.get(word, len(self._known) + copied.index(word) if word in copied else UNK)
            for word in map(str.lower, tokens)
        ] + [EOS]

    def encode(self, kind: str, tokens: Sequence[str], source: Sequence[str] = ()) -> Sentence:
        """`kind` is QUESTION or a stage, and `source` is what that stage copies from."""
        tags = [0] * len(tokens)
        if self._tag and kind in (QUESTION, DR):
            tags = [_TAG_IDS.get(tag, 0) for _, tag in self._tag(list(tokens))]
        ids, offered, target = (self._extended(tokens, read) for read in ((), tokens, source))
        return Sentence(ids, [*tags, 0], offered, target)

    def decode(self, ids: Iterable[int], source: Sequence[str]) -> list[str]:
        size = len(self._known)
        return [self._known[at] if at < size else source[at - size].lower() for at in ids]
