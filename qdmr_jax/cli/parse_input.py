"""The questions that `qdmr-jax parse` is given, each with an id."""

import argparse
import hashlib
import itertools
import json
import logging
import os.path
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from qdmr_jax.cli.file_arguments import read_options
from qdmr_jax.errors import InputError
from qdmr_jax.io import sources
from qdmr_jax.io.columns import ID, QUESTION, ReadOptions
from qdmr_jax.io.tables import SUFFIXES, Row, Table

logger = logging.getLogger(__name__)

Question = tuple[str, str]  # its id and its text
_STAND_IN = "row-"


class Shard(NamedTuple):
    number: int  # from 1
    of: int


def shard(text: str) -> Shard:
    number, _, count = text.partition("/")
    if not (number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count)):
        raise argparse.ArgumentTypeError(f"write I/N with I from 1 to N, as in 2/8, not {text!r}")
    return Shard(int(number), int(count))


def digest_of(questions: Iterable[Question], earlier: str = "") -> str:
    """A hash that goes on from that of the earlier questions."""
    for question in questions:
        earlier = hashlib.sha256(json.dumps([earlier, *question]).encode()).hexdigest()
    return earlier


def read_words(path: str) -> list[str]:
    with sources.open_lines(path) as lines:
        return [text.strip() for _, text in lines if text.strip()]


class Questions:
    """Reads a file through at once, so that a fault shows before any work. A pipe cannot be."""

    def __init__(self, args: argparse.Namespace) -> None:
        if bool(args.questions) == (args.input is not None):
            raise InputError("give either questions or --input FILE")
        _refuse_file_names(args.questions)
        self._typed = args.questions
        self._table = None
        if args.input is not None:
            self._table = Table(args.input, [QUESTION], read_options(args))
        elif read_options(args) != ReadOptions():
            raise InputError("the column and encoding flags describe a file; give --input FILE")
        self.is_stream = args.input is not None and sources.is_stream(args.input)
        if args.shard and self.is_stream:
            raise InputError("--shard must count the rows first; give a file, not a pipe")
        self.count: int | None = None
        self.digest: str | None = None
        self._span: tuple[int, int | None] = (0, None)
        self._has_ids: bool | None = None  # not known of a pipe
        self._taken: set[str] = set()  # the input's own ids that look like stand-ins
        if not self.is_stream:
            self._survey(args.shard or Shard(1, 1))

    def _rows(self) -> Iterable[Row]:
        if self._table:
            return self._table.rows()
        return (Row(place, question_text=text) for place, text in enumerate(self._typed, start=1))

    def _survey(self, part: Shard) -> None:
        total, nameless, self.digest = 0, 0, ""
        for row in self._rows():
            total, nameless = total + 1, nameless + (not row.question_id)
            self.digest = digest_of([(row.question_id or "", row.question_text or "")], self.digest)
            self._note_id(row)
        self._has_ids = nameless < total
        start, stop = (total * number // part.of for number in (part.number - 1, part.number))
        self._span, self.count = (start, stop), stop - start
        if self._table and (used := self._table.columns.used):
            ids = f"ids from {used[ID]!r}" if self._has_ids else "numbering them from 1"
            logger.info("Reading questions from %r, and %s", used[QUESTION], ids)
        if self._has_ids and nameless:
            logger.warning("Rows without an id (%d) are called %sN by place", nameless, _STAND_IN)

    def _note_id(self, row: Row) -> None:
        if row.question_id and row.question_id.startswith(_STAND_IN):
            self._taken.add(row.question_id)

    def __iter__(self) -> Iterator[Question]:
        return itertools.islice(self._with_ids(), *self._span)

    def _with_ids(self) -> Iterator[Question]:
        """Without ids, a question is known by its place. Among ids, a number could be another's."""
        has_ids = self._has_ids
        for place, row in enumerate(self._rows(), start=1):
            if self.is_stream:
                has_ids = has_ids or row.question_id is not None
                self._note_id(row)
            stand_in = f"{_STAND_IN}{place}" if has_ids else str(place)
            while stand_in in self._taken:
                stand_in += "+"
            yield row.question_id or stand_in, row.question_text or ""


def _refuse_file_names(questions: Sequence[str]) -> None:
    for text in questions:
        has_suffix = text.lower().removesuffix(".gz").endswith(SUFFIXES)
        # os.path, unlike Path, takes a text that is too long to be a name.
        if text == "-" or os.path.isfile(text) or (has_suffix and " " not in text):  # noqa: PTH113
            raise InputError(f"{text} is a file's name, not a question; write --input {text}")
