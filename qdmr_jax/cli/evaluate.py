"""qdmr-jax evaluate: scores a prediction file against a gold file."""

import argparse
import contextlib
import functools
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from qdmr_jax.cli.score_tables import report
from qdmr_jax.data.output import CsvWriter, atomic_text
from qdmr_jax.data.tables import read_rows
from qdmr_jax.errors import InputError
from qdmr_jax.metrics.pairing import Entry, check_gold, paired
from qdmr_jax.metrics.scoring import METRICS, NEED_QUESTION, Scores, score_rows
from qdmr_jax.metrics.summary import BREAKDOWNS, comparison, summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file = functools.partial(parser.add_argument, metavar="FILE")
    add_file("--gold", required=True, help="labelled rows, such as BREAK's dev.csv")
    add_file("--predictions", required=True, help="a .csv, .tsv or .jsonl file, or - for a pipe")
    add_file("--baseline", help="other predictions to compare with, by a paired test")
    parser.add_argument(
        "--metrics",
        type=functools.partial(_names, known=METRICS),
        default=METRICS,
        metavar="NAME,...",
        help=f"default: all of {', '.join(METRICS)}",
    )
    parser.add_argument(
        "--by",
        type=functools.partial(_names, known=BREAKDOWNS),
        default=(),
        metavar="NAME,...",
        help=f"breakdowns to print: {', '.join(BREAKDOWNS)}",
    )
    add_file("--output", help="write every figure here, as JSON")
    add_file("--per-row", help="write each row's scores here, as CSV")


def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    question = ["question_text"] if NEED_QUESTION.intersection(args.metrics) else []
    gold = _entries(args.gold, ["decomposition", *question], keep_blank=False)
    with _naming(args.gold):
        check_gold(gold, needs_questions=bool(question))
    predictions = _predictions(args.predictions, gold)
    baseline = None if args.baseline is None else _predictions(args.baseline, gold)
    with contextlib.ExitStack() as stack:
        # Opened first, so that a bad path costs no scoring time.
        output, per_row = (
            None if path is None else stack.enter_context(atomic_text(path))
            for path in (args.output, args.per_row)
        )
        scores = score_rows(gold, predictions, args.metrics)
        result = summary(gold, predictions, scores)
        if baseline is not None:
            baseline_scores = score_rows(gold, baseline, args.metrics)
            result["baseline"] = summary(gold, baseline, baseline_scores)
            result["comparison"] = comparison(scores, baseline_scores)
        if output:
            print(json.dumps(result, indent=2), file=output)
        if per_row:
            _write_rows(per_row, gold, scores)
    print(report(result, args.metrics, args.by))
    return 0


def _names(text: str, known: Collection[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(text.lower().replace(",", " ").split()))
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


def _entries(path: str, required: Sequence[str], keep_blank: bool) -> list[Entry]:
    return [
        Entry(row.line, row.question_id or "", row.question_text or "", row.decomposition or "")
        for row in read_rows(path, required, keep_blank)
    ]


def _predictions(path: str, gold: Sequence[Entry]) -> list[str]:
    entries = _entries(path, ["decomposition"], keep_blank=True)
    with _naming(path):
        return paired(gold, entries)


def _write_rows(file: TextIO, gold: Sequence[Entry], scores: Scores) -> None:
    columns = {
        "question_id": [row.question_id or str(n) for n, row in enumerate(gold, start=1)],
        **dict(zip(scores.names, scores.values.T.tolist(), strict=True)),
    }
    if scores.ged_is_exact:
        columns["ged_is_exact"] = [int(is_exact) for is_exact in scores.ged_is_exact]
    writer = CsvWriter(file, list(columns))
    for cells in zip(*columns.values(), strict=True):
        writer.write(dict(zip(columns, cells, strict=True)))
