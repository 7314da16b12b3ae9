"""Which of a table's columns holds each field."""

import dataclasses
import functools
import re
from collections.abc import Sequence

from qdmr_jax.errors import InputError

ID, QUESTION, DECOMPOSITION = "question_id", "question_text", "decomposition"

_ID_NAMES = (ID, "id", "qid", "query_id", "example_id", "sample_id", "_id", "uid", "uuid", "guid")
_CWQ_FIELDS = ("sparql", "compositionality_type", "machine_question", "webqsp_question")
# Each field's names, in ranks. An earlier rank wins, and two names of one rank are ambiguous.
_NAMES: dict[str, list[tuple[str, ...]]] = {
    ID: [(name,) for name in _ID_NAMES],
    QUESTION: [(QUESTION, "question")],
    **{field: [(field,)] for field in (DECOMPOSITION, "logical_form", *_CWQ_FIELDS)},
}
# These often hold something else, so they count only where a question is needed.
_LOOSE_QUESTION_NAMES = ("questions", "query", "query_text", "text", "prompt", "utterance")
_FLAGS = {ID: "--id-column", QUESTION: "--question-column"}
_NAMED_AT_MOST = 8
_FILLERS = re.compile(r"(?<=.)[\s_.-]+")


@functools.lru_cache(maxsize=1 << 10)
def name_key(name: str) -> str:
    """The same for "Question ID", "questionId" and "question_id". A leading "_" stays."""
    return _FILLERS.sub("", name.strip().lower())


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What a command's flags say about a file."""

    id_column: str | None = None
    question_column: str | None = None
    encoding: str | None = None
    encoding_flag: str = "--encoding"
    may_lack_columns: bool = False  # if so, the usual names stand in for a named column


class Columns:
    """Finds the fields among names. Without `options`, messages suggest no flags."""

    def __init__(self, required: Sequence[str], options: ReadOptions | None = None) -> None:
        self.required, self._options = tuple(required), options
        self.used: dict[str, str] = {}  # the name that each field was first read from
        options = options or ReadOptions()
        named = {ID: options.id_column, QUESTION: options.question_column}
        self._named = {field: name for field, name in named.items() if name is not None}
        self.insisted = {} if options.may_lack_columns else self._named
        ranks = {field: names for field, names in _NAMES.items() if field not in self.insisted}
        if QUESTION in required and QUESTION in ranks:
            ranks[QUESTION] = [*ranks[QUESTION], _LOOSE_QUESTION_NAMES]
        self._meanings = {
            name_key(name): (field, rank)
            for field in ranks
            for rank, names in enumerate(ranks[field])
            for name in names
        } | {name_key(name): (field, -1) for field, name in self._named.items()}
        keys = (key for key, (field, _) in self._meanings.items() if field != ID)
        self._mention = re.compile("|".join(map(re.escape, keys)))

    @property
    def text_field(self) -> str:
        """What a bare line or string is taken for."""
        is_prediction = DECOMPOSITION in self.required and QUESTION not in self.required
        return DECOMPOSITION if is_prediction else QUESTION

    def field_of(self, name: str) -> str | None:
        return self._meanings.get(name_key(name), (None, 0))[0]

    def is_loose(self, name: str) -> bool:
        """Whether a name gives the question only for want of a better one."""
        return self._meanings.get(name_key(name)) == (QUESTION, 1)

    def fields(self, names: Sequence[str]) -> set[str]:
        return set(filter(None, map(self.field_of, names)))

    def are_mentioned_in(self, line: str) -> bool:
        """A quick test that every header passes, and few rows do."""
        return bool(self._mention.search(_FILLERS.sub("", line.lower())))

    def suffice(self, names: Sequence[str]) -> bool:
        fields = self.fields(names)
        return fields.issuperset(self.required) and bool(self.required or fields - {ID})

    def positions(self, where: str, names: Sequence[str]) -> dict[str, int]:
        """Where each field stands among a header's columns or a JSON object's keys."""
        found: dict[str, list[tuple[int, int]]] = {}
        for position, name in enumerate(names):
            if meaning := self._meanings.get(name_key(name)):
                field, rank = meaning
                is_exact = name.strip() == self._named.get(field)
                found.setdefault(field, []).append((rank - is_exact, position))
        positions = {}
        for field, ranked in found.items():
            (rank, position), *others = sorted(ranked)
            if others and others[0][0] == rank:
                raise InputError(
                    f"{where}: {names[position].strip()!r} and {names[others[0][1]].strip()!r} "
                    f"both give the {field}; rename or remove one{self._or_flag(field)}"
                )
            positions[field] = position
        for field in (*self.required, *self.insisted):
            if field not in positions:
                mend = "check the name" if field in self.insisted else "add it"
                raise InputError(
                    f"{where}: found no {self.describe([field])} among {_listed(names)}; "
                    f"{mend}{self._or_flag(field) or ', or correct its name'}"
                )
        self.used = {field: names[at].strip() for field, at in positions.items()} | self.used
        return positions

    def bare(self, where: str, text: str) -> dict[str, str]:
        """The row that a line of plain text or a JSON string stands for."""
        lacking = [field for field in self.required if field != self.text_field]
        if lacking := lacking + list(self.insisted):
            raise InputError(
                f"{where}: found plain text and no header; "
                f"use a table with {self.describe(lacking)}"
            )
        return {self.text_field: text}

    def no_header(self) -> InputError:
        fields = self.required or [QUESTION]
        return InputError(
            f"line 1: found no header; start the table with a row naming {self.describe(fields)}"
            + self._or_flag(fields[0])
        )

    def describe(self, fields: Sequence[str]) -> str:
        """The usual names, as in "question_text (or question) and decomposition"."""
        shown = {ID: f"{ID} (or id)", QUESTION: f"{QUESTION} (or question)"}
        shown |= {field: f"column {name!r}" for field, name in self.insisted.items()}
        return " and ".join(shown.get(field, field) for field in dict.fromkeys(fields))

    def _or_flag(self, field: str) -> str:
        if self._options and field in _FLAGS:
            return f", or name the right one with {_FLAGS[field]}"
        return ""


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name.strip()[:40]) for name in names[:_NAMED_AT_MOST])
    return (shown or "its names") + ", ..." * (len(names) > _NAMED_AT_MOST)
