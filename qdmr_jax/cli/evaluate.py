"""qdmr-jax evaluate: scores a prediction file against a gold file."""

import argparse
import contextlib
import functools
import json
from collections.abc import Sequence
from typing import Any, TextIO

from qdmr_jax.cli.file_arguments import check_outputs
from qdmr_jax.cli.score_tables import report
from qdmr_jax.cli.scoring_input import add_scoring_arguments, read_task
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import CsvWriter, atomic_text
from qdmr_jax.metrics.pairing import Entry


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_scoring_arguments(parser)
    add_file = functools.partial(parser.add_argument, metavar="FILE")
    add_file(
        "--predictions", required=True, help="a table, a decomposition a line, or - for a pipe"
    )
    add_file("--baseline", help="other predictions to compare with, by a paired test")
    add_file("--per-row", help="write each row's scores here, as CSV")
    parser.add_argument(
        "--with-text", action="store_true", help="add the question, gold and prediction to those"
    )


def run(args: argparse.Namespace) -> int:
    if args.with_text and args.per_row is None:
        raise InputError("--with-text adds columns to the --per-row file; name one")
    check_outputs(
        {"--output": args.output, "--per-row": args.per_row},
        {"--gold": args.gold, "--predictions": args.predictions, "--baseline": args.baseline},
    )
    paths = [args.predictions] + [args.baseline] * (args.baseline is not None)
    evaluation, (predictions, *baselines) = read_task(args, paths, args.with_text)
    notes = [f"Predictions were {predictions.note}."]
    with contextlib.ExitStack() as stack:
        # Opened first, so that a bad path costs no scoring time.
        output, per_row = (
            None if path is None else stack.enter_context(atomic_text(path))
            for path in (args.output, args.per_row)
        )
        scored = evaluation.score(predictions.rows)
        result = scored.summary | {"paired_by": predictions.paired_by}
        for other in baselines:
            baseline = evaluation.score(other.rows)
            result["baseline"] = baseline.summary | {"paired_by": other.paired_by}
            result["comparison"] = evaluation.compare(scored, baseline)
            notes.append(f"Baseline predictions were {other.note}.")
        if output:
            print(json.dumps(result, indent=2), file=output)
        if per_row:
            texts = _texts(evaluation.gold, predictions.rows) if args.with_text else {}
            _write_rows(per_row, evaluation.gold, scored.per_row | texts)
    print(report(result, evaluation.names, args.by, notes))
    return 0


def _texts(gold: Sequence[Entry], predictions: Sequence[Entry]) -> dict[str, list[Any]]:
    columns = {
        "question_text": [row.question for row in gold],
        "gold": [row.decomposition for row in gold],
        "prediction": [row.logical_form or row.decomposition for row in predictions],
    }
    if any(row.sparql for row in gold):
        columns["gold_sparql"] = [row.sparql for row in gold]
        columns["predicted_sparql"] = [row.sparql for row in predictions]
    return columns


def _write_rows(file: TextIO, gold: Sequence[Entry], scores: dict[str, list[Any]]) -> None:
    ids = [row.question_id or str(place) for place, row in enumerate(gold, start=1)]
    columns = {"question_id": ids, **scores}
    writer = CsvWriter(file, list(columns))
    for cells in zip(*columns.values(), strict=True):
        writer.write(dict(zip(columns, cells, strict=True)))
