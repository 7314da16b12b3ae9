"""qdmr-jax explain --input: counts what is to blame, over a file of labelled questions."""

import argparse
import collections
import contextlib
import itertools
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from qdmr_jax.cli.file_arguments import check_outputs, read_options
from qdmr_jax.cli.parse import load_parser
from qdmr_jax.errors import InputError
from qdmr_jax.io.columns import DECOMPOSITION, QUESTION
from qdmr_jax.io.output import CsvWriter, atomic_text
from qdmr_jax.io.printable import printable
from qdmr_jax.io.tables import Row, Table
from qdmr_jax.search.settings import Settings, search_settings

if TYPE_CHECKING:
    from qdmr_jax.models.decoder import Decoder

logger = logging.getLogger(__name__)

_MEANINGS = {
    "exact": "the best graph is the gold one",
    "equivalent": "LF-EM counts the best graph as right",
    "vocabulary": "the gold has a word that no search can write",
    "search": "the model prefers the gold to the best graph found",
    "model": "the model prefers a wrong graph to the gold",
    "refused": "the question or its gold could not be used",
}
_COLUMNS = (
    *("question_id", "question_text", "verdict", "gold", "prediction"),
    *("gold_log_prob", "log_prob", "unknown_words", "error"),
)
_WINDOW = 1536  # questions searched at a time
_WORDS_NAMED = 12


def run(args: argparse.Namespace) -> int:
    if args.gold or args.top_k is not None:
        raise InputError("--gold and --top-k are for one question; leave them out with --input")
    if args.output and Path(args.output).suffix.lower() != ".csv":
        raise InputError(f"a file's verdicts are a table; end --output in .csv, not {args.output}")
    check_outputs({"--output": args.output}, {"--input": args.input})
    settings = search_settings(args.search, beams=args.beams)
    table = Table(args.input, [QUESTION, DECOMPOSITION], read_options(args))
    rows = list(table.rows())
    if not any((row.decomposition or "").strip() for row in rows):
        raise InputError(f"{table.name} has no gold graph; give rows with a decomposition")
    with atomic_text(args.output) if args.output else contextlib.nullcontext() as file:
        decoder = load_parser(args).decoder
        judged = list(_judged(decoder, rows, settings))
        if file:
            writer = CsvWriter(file, _COLUMNS)
            for cells in judged:
                writer.write(cells)
    refused = [cells for cells in judged if cells["error"]]
    for cells in refused:
        logger.warning("Refused question %r: %s", cells["question_id"], cells["error"])
    print(_counts(judged))
    return 1 if refused else 0


def _judged(
    decoder: "Decoder", rows: Sequence[Row], settings: Settings
) -> Iterator[dict[str, Any]]:
    """Each row's cells, in order. Without ids, a question is known by its place, from 1."""
    from qdmr_jax.parser import to_graph

    numbered = enumerate(rows, start=1)
    with tqdm(total=len(rows), unit="question", disable=None) as bar:
        while window := list(itertools.islice(numbered, _WINDOW)):
            cells: list[dict[str, Any]] = []
            golds = {}
            for at, (place, row) in enumerate(window):
                cells.append(dict.fromkeys(_COLUMNS) | {"verdict": "refused"})
                cells[at].update(question_id=row.question_id or str(place), gold=row.decomposition)
                cells[at].update(question_text=row.question_text or "")
                try:
                    golds[at] = to_graph(row.decomposition or "")
                except InputError as error:
                    cells[at].update(error=f"in the gold, {error}")
                    bar.update()
            questions = [cells[at]["question_text"] for at in golds]
            verdicts = decoder.verdicts(questions, list(golds.values()), settings, bar.update)
            for at, found in zip(golds, verdicts, strict=True):
                cells[at].update(
                    verdict=found.verdict,
                    prediction=found.best.decomposition,
                    gold_log_prob=found.gold_log_prob,
                    log_prob=found.best.log_prob,
                    unknown_words=" ".join(found.unknown_words),
                    error=found.error,
                )
            yield from cells


def _counts(judged: Sequence[dict[str, Any]]) -> str:
    counts = collections.Counter(cells["verdict"] for cells in judged)
    lines = [f"{'verdict':10} {'rows':>7} {'share':>7}"] + [
        f"{verdict:10} {counts[verdict]:7} {counts[verdict] / len(judged):7.1%}  {meaning}"
        for verdict, meaning in _MEANINGS.items()
        if counts[verdict] or verdict != "refused"
    ]
    blamed = (cells["unknown_words"] for cells in judged if cells["verdict"] == "vocabulary")
    if words := collections.Counter(" ".join(blamed).split()).most_common(_WORDS_NAMED):
        named = ", ".join(f"{printable(word)} ({count})" for word, count in words)
        lines += ["", f"The words most often lacking: {named}"]
    return "\n".join(lines)
