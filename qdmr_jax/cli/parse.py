"""qdmr-jax parse."""

import argparse
import contextlib
import dataclasses
import logging
import signal
import sys
import threading
from collections.abc import Iterator

from tqdm import tqdm

import qdmr_jax
from qdmr_jax.cli.allocator import (
    give_threads_own_heaps,
    making_lasting_objects,
    return_freed_memory,
)
from qdmr_jax.cli.file_arguments import add_table_arguments
from qdmr_jax.cli.parse_input import Questions, read_words, shard
from qdmr_jax.cli.parse_output import Output, StreamOutput, open_output
from qdmr_jax.errors import InputError
from qdmr_jax.io.sources import display_name, would_overwrite
from qdmr_jax.io.tables import SUFFIXES
from qdmr_jax.io.windows import full_windows, ready_windows
from qdmr_jax.search.settings import SEARCHES, search_settings

logger = logging.getLogger(__name__)


def _beams(text: str) -> tuple[int, int]:
    try:
        inner, outer = map(int, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"write two numbers, as in 5,5, not {text!r}") from None
    return inner, outer


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", metavar="DIR", help="a model folder, a workdir, or org/name on the Hub"
    )
    parser.add_argument(
        "--checkpoint", type=int, metavar="STEP", help="of a workdir (default: its best)"
    )
    parser.add_argument(
        "--level", choices=("low", "high"), help="of the shipped model (default: low)"
    )
    parser.add_argument(
        "--size", choices=("base", "small"), help="small is quicker, and downloads nothing"
    )
    parser.add_argument("--search", choices=tuple(SEARCHES), default="fast")
    parser.add_argument("--beams", type=_beams, metavar="K1,K2", help="the inner and outer widths")
    parser.add_argument(
        "--precision", choices=("auto", "bfloat16", "float32", "int8"), default="auto"
    )


def load_parser(args: argparse.Namespace) -> "qdmr_jax.Parser":
    """The one that the flags of `add_model_arguments` name."""
    if args.size == "small":
        return_freed_memory()
    names = ("level", "size", "precision", "checkpoint")
    return qdmr_jax.Parser.load(args.model, **{name: getattr(args, name) for name in names})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("questions", nargs="*", metavar="QUESTION")
    parser.add_argument(
        "--input", metavar="FILE", help=f"{', '.join(SUFFIXES)}, with .gz or not; or - for a pipe"
    )
    add_table_arguments(parser)
    parser.add_argument(
        "--output", metavar="FILE", help=".csv, .tsv, .jsonl, .json or .txt; or - to print CSV"
    )
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument("--resume", action="store_true", help="finish an interrupted --output")
    parser.add_argument(
        "--shard", type=shard, metavar="I/N", help="parse only the Ith of N blocks of rows, from 1"
    )
    parser.add_argument(
        "--top-k", type=int, default=1, metavar="N", help="also give the runners-up"
    )
    parser.add_argument(
        "--words", metavar="FILE", help="more words that steps may use, a word or name a line"
    )
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _check_paths(args)
    settings = search_settings(args.search, args.top_k, args.beams)
    words = None if args.words is None else read_words(args.words)
    with _exit_on_termination(), contextlib.ExitStack() as job:
        output = job.enter_context(open_output(args.output, args.json, args.resume))
        questions = Questions(args)
        output.describe_job(
            ({} if questions.is_stream else {"input": questions.digest})
            | {
                "--shard": list(args.shard or (1, 1)),
                "search or --top-k": repr(settings),
                "--words": sorted(set(words or ())),
                "--precision": args.precision,
                "version of qdmr-jax": qdmr_jax.__version__,
            }
        )
        # Only this loads JAX, which a mistake above should not wait for.
        with making_lasting_objects():
            if args.input is None:  # For a file, the start matters less than the memory.
                give_threads_own_heaps()
                job.enter_context(_loading_ahead(args))
            parser = load_parser(args)
        if args.output:
            output.describe_job({"model": parser.fingerprint})
        _parse(args, parser, words, questions, output)
    return 1 if output.progress.refused else 0


def _loading_ahead(args: argparse.Namespace) -> contextlib.AbstractContextManager[None]:
    from qdmr_jax.layers.executables import loading_ahead

    model = args.model, args.level, args.size, args.precision
    return loading_ahead(model, args.search, args.beams, len(args.questions) > 1)


def _parse(
    args: argparse.Namespace,
    parser: "qdmr_jax.Parser",
    words: list[str] | None,
    questions: Questions,
    output: Output,
) -> None:
    waiting = iter(questions)
    output.start(parser.result_type, waiting)
    # Below float32 a result can depend on its batch, so a file's windows never depend on timing.
    is_live = questions.is_stream and isinstance(output, StreamOutput)
    windows = (ready_windows if is_live else full_windows)(waiting, parser.batch_size)
    is_quiet = True if args.input is None else None  # None: a bar only on a terminal
    done = output.progress.rows
    with tqdm(total=questions.count, initial=done, unit="question", disable=is_quiet) as bar:
        for window in windows:
            ids, texts = zip(*window, strict=True)
            found = parser.parse_batch(
                texts, args.search, args.top_k, beams=args.beams, progress=bar.update, words=words
            )
            pairs = zip(ids, found, strict=True)
            results = [dataclasses.replace(result, question_id=key) for key, result in pairs]
            with bar.external_write_mode():
                output.write(window, results)
                for result in results:
                    if result.error:
                        logger.warning("Refused question %r: %s", result.question_id, result.error)
    if not output.progress.rows:
        logger.warning("There were no questions to parse")
    output.finish()


def _check_paths(args: argparse.Namespace) -> None:
    if args.input == args.words == "-":
        raise InputError("only one file can come from standard input; name the other")
    for role, path in (("input", args.input), ("list of words", args.words)):
        if path and would_overwrite(args.output or "-", path):
            raise InputError(
                f"the output would replace the {role}, {display_name(path)}; choose another file"
            )


@contextlib.contextmanager
def _exit_on_termination() -> Iterator[None]:
    """A scheduler's SIGTERM then unwinds as Ctrl-C does, with the message about --resume."""
    if threading.current_thread() is not threading.main_thread():  # no other may set a handler
        yield
        return
    earlier = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
