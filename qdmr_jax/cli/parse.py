"""qdmr-jax parse."""

import argparse
import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

from qdmr_jax.cli.parse_output import open_output
from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.search.settings import SEARCHES, search_settings

logger = logging.getLogger(__name__)

_WINDOW = 1536  # questions in memory at a time


def _beams(text: str) -> tuple[int, int]:
    try:
        inner, outer = map(int, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write two numbers, as in 5,5, not {text!r}") from None
    return inner, outer


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", metavar="DIR", help="a model folder or a workdir")
    parser.add_argument(
        "--level", choices=("low", "high"), default="low", help="of the shipped model"
    )
    parser.add_argument("--search", choices=tuple(SEARCHES), default="fast")
    parser.add_argument("--beams", type=_beams, metavar="K1,K2", help="the inner and outer widths")
    parser.add_argument("--precision", choices=("auto", "bfloat16", "float32"), default="auto")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("questions", nargs="*", metavar="QUESTION")
    parser.add_argument(
        "--input", metavar="FILE", help=".txt, .csv, .tsv, .json, .jsonl, or - for a pipe"
    )
    parser.add_argument("--output", metavar="FILE", help=".csv or .jsonl")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument(
        "--top-k", type=int, default=1, metavar="N", help="also give the runners-up"
    )
    add_model_arguments(parser)


def _read_questions(args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """Ids and questions. Without ids, a question is known by its place, from 1."""
    if args.input is None:
        yield from ((str(place), text) for place, text in enumerate(args.questions, start=1))
        return
    for place, row in enumerate(read_rows(args.input, required=["question_text"]), start=1):
        yield row.question_id or str(place), row.question_text or ""


def _count_questions(args: argparse.Namespace) -> int | None:
    """Reads a file through, so that a fault in it shows before any work. A pipe cannot be."""
    if args.input is not None and (args.input == "-" or _is_stream(Path(args.input))):
        return None
    return sum(1 for _ in _read_questions(args))


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file() and not path.is_dir()


def run(args: argparse.Namespace) -> int:
    if bool(args.questions) == (args.input is not None):
        raise InputError("give either questions or --input FILE")
    if args.input and args.output and Path(args.input).resolve() == Path(args.output).resolve():
        raise InputError(f"--output would replace the input, {args.input}; choose another file")
    search_settings(args.search, args.top_k, args.beams)
    total, questions, refused = _count_questions(args), _read_questions(args), 0
    with contextlib.ExitStack() as stack:
        make_writer = stack.enter_context(open_output(args.output, args.json))

        from qdmr_jax import Parser  # loads JAX, which a mistake above should not wait for

        parser = Parser.load(args.model, level=args.level, precision=args.precision)
        write = make_writer(parser.decoder.result_type)
        is_quiet = True if args.input is None else None  # None: a bar only on a terminal
        bar = stack.enter_context(tqdm(total=total, unit="question", disable=is_quiet))
        while window := list(itertools.islice(questions, _WINDOW)):
            ids, texts = zip(*window, strict=True)
            results = parser.parse_batch(
                texts, args.search, args.top_k, beams=args.beams, progress=bar.update
            )
            with bar.external_write_mode():
                for question_id, result in zip(ids, results, strict=True):
                    write(dataclasses.replace(result, question_id=question_id))
                    if result.error:
                        logger.warning("Refused question %r: %s", question_id, result.error)
                        refused += 1
    return 1 if refused else 0
