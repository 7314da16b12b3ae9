"""Finds each gold row's prediction: by id where both files have ids, else by position."""

import collections
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from qdmr_jax.errors import InputError
from qdmr_jax.metrics import steps

_NAMED_AT_MOST = 5


class Entry(NamedTuple):
    """A row of a gold or prediction file. What it lacks is ""."""

    line: int
    question_id: str
    question: str
    decomposition: str
    sparql: str = ""
    logical_form: str | None = None  # only in a file that has these and no decompositions

    @property
    def is_blank(self) -> bool:
        labels = self.decomposition or self.sparql or self.logical_form
        return not (self.question_id or self.question.strip() or labels)


class Pairing(NamedTuple):
    rows: list[Entry]  # the predictions, in the gold rows' order
    method: str  # "id" or "position"
    reason: str = ""  # why ids were not used
    other_questions: int = 0  # pairs by id whose questions differ
    absent: int = 0  # gold rows that were allowed to have no prediction, and got an empty one


def check_gold(gold: Sequence[Entry], needs_questions: bool) -> None:
    """Refuses gold rows that nothing can be scored against."""
    if not gold:
        raise InputError("it has no rows; give a labelled split, such as BREAK's dev.csv")
    if unlabelled := [row for row in gold if steps.is_empty(row.decomposition)]:
        raise InputError(
            f"{len(unlabelled)} of {len(gold)} rows have no label ({name_rows(unlabelled)}); "
            "give each a decomposition, or use a labelled split such as BREAK's dev.csv"
        )
    if needs_questions and (unasked := [row for row in gold if not row.question.strip()]):
        raise InputError(
            f"no question in {name_rows(unasked)}; "
            "add it, or score without sari and logical_form_em"
        )
    limit = steps.MAX_CHARACTERS
    if long := [r for r in gold if steps.is_oversized(r.decomposition) or len(r.question) > limit]:
        raise InputError(
            f"over {steps.MAX_STEPS} steps or {limit} characters in {name_rows(long)}; "
            "leave such rows out"
        )


def paired(
    gold: Sequence[Entry],
    predictions: Sequence[Entry],
    may_be_absent: Callable[[Entry], bool] = lambda _: False,
) -> Pairing:
    """Each gold row's prediction, and how it was found. `predictions` keeps blank rows."""
    filled = [row for row in predictions if not row.is_blank]
    ids = [row.question_id for row in filled]
    gold_ids = {row.question_id for row in gold}
    positions = [str(number) for number in range(1, len(filled) + 1)]
    if not predictions:
        raise InputError("it has no rows; give one prediction for each gold row")
    if not any(ids):
        return _in_order(gold, _by_position(gold, predictions), "the predictions have no ids")
    if not any(gold_ids):
        # `qdmr-jax parse` numbers the rows of a file without ids.
        if not all(map(str.isdecimal, ids)) or "0" in ids:
            return _in_order(gold, _by_position(gold, filled), "the gold file has no ids")
        numbered = [row._replace(question_id=str(n)) for n, row in enumerate(gold, start=1)]
        reason = "the gold file has no ids, and the predictions' were taken for row numbers"
        return _in_order(gold, _by_id(numbered, filled), reason)
    if ids == positions and gold_ids.isdisjoint(ids):
        return _in_order(gold, _by_position(gold, filled), "the predictions' ids are 1, 2, ...")
    missing, form = gold_ids.difference(ids), None if filled[0].logical_form is None else ""
    empty = [
        Entry(0, row.question_id, "", "", logical_form=form)
        for row in gold
        if row.question_id in missing and may_be_absent(row)
    ]
    rows = _by_id(gold, filled + empty)
    return Pairing(rows, "id", "", sum(map(_questions_differ, gold, rows)), len(empty))


def _questions_differ(wanted: Entry, found: Entry) -> bool:
    letters = [[c for c in row.question.lower() if c.isalnum()] for row in (wanted, found)]
    return all(letters) and letters[0] != letters[1]


def _in_order(gold: Sequence[Entry], rows: list[Entry], reason: str) -> Pairing:
    for wanted, found in zip(gold, rows, strict=True):
        if _questions_differ(wanted, found):
            raise InputError(
                f"line {found.line} has another question than line {wanted.line} of the gold "
                "file; put the rows in the same order, or name their ids with --id-column"
            )
    gold_ids = {row.question_id for row in gold} - {""}
    if gold_ids and all(re.split(r"[,;\s]", row.decomposition)[0] in gold_ids for row in rows):
        raise InputError("each line opens with an id; add the header question_id,decomposition")
    return Pairing(rows, "position", reason)


def _by_id(gold: Sequence[Entry], predictions: Sequence[Entry]) -> list[Entry]:
    for name, rows in (("gold file", gold), ("predictions", predictions)):
        if nameless := [row for row in rows if not row.question_id]:
            raise InputError(f"no id on {name_rows(nameless)} of the {name}; give every row one")
        counts = collections.Counter(row.question_id for row in rows)
        if repeated := [key for key, count in counts.items() if count > 1]:
            raise InputError(f"repeated ids in the {name}: {_some(repeated)}; keep one row of each")
    found = {row.question_id: row for row in predictions}
    wanted = dict.fromkeys(row.question_id for row in gold)
    faults = [
        f"{len(ids)} {kind} id{'s' * (len(ids) > 1)} ({_some(ids)})"
        for kind, ids in (
            ("missing", [key for key in wanted if key not in found]),
            ("extra", [key for key in found if key not in wanted]),
        )
        if ids
    ]
    if faults:
        raise InputError(f"{' and '.join(faults)}; give one prediction for each gold row")
    return [found[key] for key in wanted]


def _by_position(gold: Sequence[Entry], predictions: Sequence[Entry]) -> list[Entry]:
    rows = [row for row in predictions if not row.is_blank]
    if len(rows) < len(gold):
        # Blank rows are needed, so they are empty predictions, apart from spare ones at the end.
        rows = list(predictions)
        while len(rows) > len(gold) and rows[-1].is_blank:
            rows.pop()
    if len(rows) != len(gold):
        raise InputError(
            f"{len(rows)} predictions for {len(gold)} gold rows, and no ids to pair them by; "
            "give one for each gold row, in order, or a question_id column in both files"
        )
    return rows


def name_rows(rows: Iterable[Entry]) -> str:
    return _some([row.question_id or f"line {row.line}" for row in rows])


def _some(names: Sequence[str]) -> str:
    shown = [name if name.isprintable() else ascii(name) for name in names[:_NAMED_AT_MOST]]
    rest = len(names) - len(shown)
    return ", ".join(name[:100] for name in shown) + (f" and {rest} more" if rest else "")
