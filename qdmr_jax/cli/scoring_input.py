"""Reads a gold file and pairs files of predictions with it, for `evaluate` and `compare`."""

import argparse
import contextlib
import dataclasses
import functools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from qdmr_jax.cli.file_arguments import add_table_arguments, read_options, text_encoding
from qdmr_jax.errors import InputError
from qdmr_jax.io.columns import DECOMPOSITION, ID, QUESTION, name_key
from qdmr_jax.io.sources import is_stream
from qdmr_jax.io.tables import Row, Table
from qdmr_jax.metrics.pairing import Entry, Pairing, paired
from qdmr_jax.metrics.scoring import LF_EM, METRICS, NEED_QUESTION
from qdmr_jax.metrics.steps import is_empty
from qdmr_jax.tasks.cwq import scores as cwq_scores
from qdmr_jax.tasks.cwq.evaluation import CwqEvaluation, applicable_metrics
from qdmr_jax.tasks.cwq.representations import DR, LF, SR, gold_representations, split_parts
from qdmr_jax.tasks.qdmr.evaluation import BreakEvaluation, Evaluation, has_no_text
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.summary import BREAKDOWNS

_CWQ_BREAKDOWNS = ("type",)
_LOGICAL_FORM = re.compile(r"[A-Z]+\[[\w,]*\][({]")
_ENCODING_FLAG = "--encoding-of-predictions"


class Predictions(NamedTuple):
    rows: list[Entry]  # in the gold rows' order
    paired_by: str
    note: str  # how the rows were paired, as a sentence


def add_scoring_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--gold",
        required=True,
        metavar="FILE",
        help="labelled rows, such as BREAK's dev.csv or a CWQ file",
    )
    parser.add_argument(
        "--metrics",
        type=functools.partial(_names, known=METRICS + cwq_scores.METRICS),
        action="extend",
        default=[],
        metavar="NAME,...",
        help=f"default: all of {', '.join(METRICS)}; for CWQ, {', '.join(cwq_scores.METRICS)}",
    )
    parser.add_argument(
        "--by",
        type=functools.partial(_names, known=(*BREAKDOWNS, *_CWQ_BREAKDOWNS)),
        action="extend",
        default=[],
        metavar="NAME,...",
        help=f"breakdowns to print: {', '.join(BREAKDOWNS)}; for CWQ, type",
    )
    parser.add_argument("--output", metavar="FILE", help="write every figure here, as JSON")
    add_table_arguments(parser)
    parser.add_argument(
        _ENCODING_FLAG, type=text_encoding, metavar="NAME", help="if it differs from the gold's"
    )


def read_task(
    args: argparse.Namespace,
    paths: Sequence[str],
    needs_questions: bool = False,
    allows_gaps: bool = False,
) -> tuple[Evaluation, list[Predictions]]:
    """The gold file's evaluation, and each file's predictions.

    With `allows_gaps`, a metric need not apply to every file.
    """
    if [args.gold, *paths].count("-") > 1:
        raise InputError("only one file can come from standard input; name the others")
    args.metrics, args.by = (tuple(dict.fromkeys(names)) for names in (args.metrics, args.by))
    if _is_cwq(args):
        return _read_cwq(args, paths, [QUESTION] * needs_questions)
    return _read_break(args, paths, [QUESTION] * needs_questions, allows_gaps)


def _gold_table(args: argparse.Namespace, required: Sequence[str]) -> Table:
    # Predictions seldom have the gold's column names, so a name need only be in one of the files.
    options = dataclasses.replace(read_options(args), may_lack_columns=True)
    return Table(args.gold, required, options)


def _prediction_table(args: argparse.Namespace, path: str, required: Sequence[str]) -> Table:
    options = dataclasses.replace(
        read_options(args),
        encoding=args.encoding_of_predictions or args.encoding,
        encoding_flag=_ENCODING_FLAG,
        may_lack_columns=True,
    )
    return Table(path, required, options)


def _is_cwq(args: argparse.Namespace) -> bool:
    """Whether a gold file has queries and no decompositions. A pipe cannot be read twice."""
    first = None
    if not is_stream(args.gold):
        with contextlib.suppress(InputError):  # reading it in earnest gives a better message
            first = next(_gold_table(args, ["sparql"]).rows(), None)
    return first is not None and first.decomposition is None


def _read_break(
    args: argparse.Namespace, paths: Sequence[str], required: list[str], allows_gaps: bool
) -> tuple[Evaluation, list[Predictions]]:
    _check_names(args, "BREAK", METRICS, BREAKDOWNS)
    names = args.metrics or METRICS
    required = [QUESTION] if NEED_QUESTION.intersection(names) else required
    table = _gold_table(args, [DECOMPOSITION, *required])
    gold = list(map(_entry, table.rows()))
    with _naming(table):
        evaluation = BreakEvaluation(gold, names)
    others = [_prediction_table(args, path, [DECOMPOSITION]) for path in paths]
    files = _read_predictions(args, table, gold, others)
    textless = [t.name for t, file in zip(others, files, strict=True) if has_no_text(file.rows)]
    if textless and not (allows_gaps and LF_EM in names and len(textless) < len(files)):
        if other := [name for name in args.metrics if name != LF_EM]:
            raise InputError(
                f"{textless[0]} has logical forms and no text, so it has no {other[0]}; "
                f"use --metrics {LF_EM}"
            )
        evaluation.names = (LF_EM,)
    return evaluation, files


def _read_cwq(
    args: argparse.Namespace, paths: Sequence[str], required: list[str]
) -> tuple[Evaluation, list[Predictions]]:
    _check_names(args, "CWQ", cwq_scores.METRICS, _CWQ_BREAKDOWNS)
    table, gold, types = _gold_table(args, ["sparql", *required]), [], []
    for row in table.rows():
        labels = gold_representations(row)
        gold.append(_entry(row)._replace(decomposition=labels[DR], sparql=labels[LF]))
        types.append(split_parts(labels[SR] or "unknown")[0])
    files = _read_predictions(args, table, gold, [_prediction_table(args, p, []) for p in paths])
    names = args.metrics or applicable_metrics(gold, files[0].rows)
    with _naming(table):
        return CwqEvaluation(gold, types, names), files


def _check_names(
    args: argparse.Namespace, kind: str, metrics: Collection[str], breakdowns: Collection[str]
) -> None:
    for asked, known in ((args.metrics, metrics), (args.by, breakdowns)):
        if other := [name for name in asked if name not in known]:
            raise InputError(f"a {kind} gold file has no {other[0]}; use {', '.join(known)}")


def _names(text: str, known: Collection[str]) -> list[str]:
    names = text.lower().replace(",", " ").split()
    if unknown := [name for name in names or [text] if name not in known]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return names


@contextlib.contextmanager
def _naming(table: Table) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None


def _entry(row: Row) -> Entry:
    texts = row.question_id, row.question_text, row.decomposition, row.sparql
    return Entry(row.line, *(text or "" for text in texts))


def _predicted_entries(rows: Sequence[Row]) -> list[Entry]:
    """A model that writes no text has a column of logical forms, or a line for each."""
    texts = [row.decomposition or "" for row in rows if not is_empty(row.decomposition or "")]
    if texts and all(map(_LOGICAL_FORM.match, texts)):
        forms = [row.decomposition for row in rows]
    elif not texts and any(row.logical_form is not None for row in rows):
        forms = [row.logical_form for row in rows]
    else:
        return list(map(_entry, rows))
    return [_entry(r)._replace(logical_form=f or "") for r, f in zip(rows, forms, strict=True)]


def _read_predictions(
    args: argparse.Namespace, gold_table: Table, gold: Sequence[Entry], tables: Sequence[Table]
) -> list[Predictions]:
    all_rows = [list(table.rows(keep_blank=True)) for table in tables]
    for field, name in ((ID, args.id_column), (QUESTION, args.question_column)):
        used = {name_key(table.columns.used.get(field, "")) for table in (gold_table, *tables)}
        if name is not None and name_key(name) not in used:
            raise InputError(f"none of the files has a column {name!r}; check the name")
    files = []
    for table, rows in zip(tables, all_rows, strict=True):
        with _naming(table):
            if rows and all(row.sparql is None and row.decomposition is None for row in rows):
                raise InputError("found no sparql or decomposition; add one, or correct its name")
            pairing = paired(gold, _predicted_entries(rows), _is_malformed)
        files.append(Predictions(pairing.rows, pairing.method, _explain(pairing)))
    return files


def _is_malformed(gold: Entry) -> bool:
    """A run skips such a row of BREAK, so the predictions in its workdir lack it."""
    if gold.sparql:
        return False
    try:
        Graph.from_text(gold.decomposition)
    except InputError:
        return True
    return False


def _explain(pairing: Pairing) -> str:
    note = f"paired with the gold by {pairing.method}"
    if pairing.reason:
        note += f", since {pairing.reason} (--id-column names a column of ids)"
    if pairing.other_questions:
        note += (
            f"; {pairing.other_questions} of them have another question than the gold's, "
            "so check the ids and the encodings"
        )
    if pairing.absent:
        note += f"; {pairing.absent} with a malformed gold had no prediction, and count as empty"
    return note
