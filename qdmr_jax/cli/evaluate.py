"""qdmr-jax evaluate: scores a prediction file against a gold file."""

import argparse
import contextlib
import functools
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from qdmr_jax.cli.score_tables import report
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import CsvWriter, atomic_text
from qdmr_jax.io.tables import Row, read_rows
from qdmr_jax.metrics.pairing import Entry, paired
from qdmr_jax.metrics.scoring import METRICS, NEED_QUESTION
from qdmr_jax.tasks.cwq import scores as cwq_scores
from qdmr_jax.tasks.cwq.evaluation import CwqEvaluation, applicable_metrics
from qdmr_jax.tasks.cwq.representations import DR, LF, SR, gold_representations, split_parts
from qdmr_jax.tasks.qdmr.evaluation import BreakEvaluation, Evaluation
from qdmr_jax.tasks.qdmr.summary import BREAKDOWNS

_CWQ_BREAKDOWNS = ("type",)

# The evaluation, and the predictions' rows and then the baseline's, paired with the gold rows.
_Task = tuple[Evaluation, list[list[Entry]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file = functools.partial(parser.add_argument, metavar="FILE")
    add_file("--gold", required=True, help="labelled rows, such as BREAK's dev.csv or a CWQ file")
    add_file("--predictions", required=True, help="a .csv, .tsv or .jsonl file, or - for a pipe")
    add_file("--baseline", help="other predictions to compare with, by a paired test")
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
    add_file("--output", help="write every figure here, as JSON")
    add_file("--per-row", help="write each row's scores here, as CSV")


def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    args.metrics, args.by = (tuple(dict.fromkeys(names)) for names in (args.metrics, args.by))
    read_task = _read_cwq if _is_cwq(args.gold) else _read_break
    evaluation, (predictions, *baselines) = read_task(args)
    with contextlib.ExitStack() as stack:
        # Opened first, so that a bad path costs no scoring time.
        output, per_row = (
            None if path is None else stack.enter_context(atomic_text(path))
            for path in (args.output, args.per_row)
        )
        scored = evaluation.score(predictions)
        result = scored.summary
        for baseline in map(evaluation.score, baselines):
            result["baseline"] = baseline.summary
            result["comparison"] = evaluation.compare(scored, baseline)
        if output:
            print(json.dumps(result, indent=2), file=output)
        if per_row:
            _write_rows(per_row, evaluation.gold, scored.per_row)
    print(report(result, evaluation.names, args.by))
    return 0


def _is_cwq(path: str) -> bool:
    """Whether a gold file has queries and no decompositions. A pipe cannot be read twice."""
    first = None
    if Path(path).is_file():
        with contextlib.suppress(InputError):  # reading it in earnest gives a better message
            first = next(read_rows(path, []), None)
    return first is not None and first.sparql is not None and first.decomposition is None


def _read_break(args: argparse.Namespace) -> _Task:
    _check_names(args, "BREAK", METRICS, BREAKDOWNS)
    names = args.metrics or METRICS
    question = ["question_text"] if NEED_QUESTION.intersection(names) else []
    gold = list(map(_entry, read_rows(args.gold, ["decomposition", *question])))
    with _naming(args.gold):
        evaluation = BreakEvaluation(gold, names)
    return evaluation, _read_predictions(args, gold, ["decomposition"])


def _read_cwq(args: argparse.Namespace) -> _Task:
    _check_names(args, "CWQ", cwq_scores.METRICS, _CWQ_BREAKDOWNS)
    gold, types = [], []
    for row in read_rows(args.gold, ["sparql"]):
        labels = gold_representations(row)
        gold.append(_entry(row)._replace(decomposition=labels[DR], sparql=labels[LF]))
        types.append(split_parts(labels[SR] or "unknown")[0])
    files = _read_predictions(args, gold, [])
    names = args.metrics or applicable_metrics(gold, files[0])
    with _naming(args.gold):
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


def _check_paths(args: argparse.Namespace) -> None:
    inputs = {"--gold": args.gold, "--predictions": args.predictions, "--baseline": args.baseline}
    if list(inputs.values()).count("-") > 1:
        raise InputError("only one file can come from standard input; name the others")
    taken = {Path(path).resolve(): flag for flag, path in inputs.items() if path}
    for flag, path in (("--output", args.output), ("--per-row", args.per_row)):
        if path == "-":
            raise InputError(f"{flag} needs a file name; the tables go to standard output")
        if path and (owner := taken.setdefault(Path(path).resolve(), flag)) != flag:
            raise InputError(f"{flag} would overwrite {path}, the {owner} file; choose another")


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{'standard input' if path == '-' else path}: {error}") from None


def _entry(row: Row) -> Entry:
    texts = row.question_id, row.question_text, row.decomposition, row.sparql
    return Entry(row.line, *(text or "" for text in texts))


def _read_predictions(
    args: argparse.Namespace, gold: Sequence[Entry], required: Sequence[str]
) -> list[list[Entry]]:
    files = []
    for path in [args.predictions] + [args.baseline] * (args.baseline is not None):
        rows = list(read_rows(path, required, keep_blank=True))
        with _naming(path):
            if rows and all(row.sparql is None and row.decomposition is None for row in rows):
                raise InputError("found no sparql or decomposition; add one, or correct its name")
            files.append(paired(gold, list(map(_entry, rows))))
    return files


def _write_rows(file: TextIO, gold: Sequence[Entry], scores: dict[str, list[Any]]) -> None:
    ids = [row.question_id or str(place) for place, row in enumerate(gold, start=1)]
    columns = {"question_id": ids, **scores}
    writer = CsvWriter(file, list(columns))
    for cells in zip(*columns.values(), strict=True):
        writer.write(dict(zip(columns, cells, strict=True)))
