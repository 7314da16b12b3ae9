"""The entry point: picks a command and turns a user's mistake into one line."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from qdmr_jax import __version__
from qdmr_jax.cli.allocator import keep_freed_memory
from qdmr_jax.errors import InputError

# Each is a module here, with add_arguments(parser) and run(args) -> exit status. Only the chosen
# one is imported, so that scoring never loads JAX.
COMMANDS = {
    "parse": "decompose questions",
    "evaluate": "score predictions against gold decompositions",
    "compare": "score several systems, with paired tests between them",
    "explain": "write a page that shows how a question was parsed",
    "train": "train a model",
    "sweep": "train variants, seeds and a grid of values, here or on Slurm",
    "report": "tabulate and plot runs on one page",
    "export": "turn a workdir into a model folder",
}


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _run(argv: Sequence[str]) -> int:
    parser = _ArgumentParser(prog="qdmr-jax", description="Decompose complex questions.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv and argv[0] == name:
            module = importlib.import_module(f"qdmr_jax.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args, unknown = parser.parse_known_args(argv)
    if unknown and "unknown_flags" not in args:  # a command that sets this default reads them
        parser.error(f"unrecognised arguments: {' '.join(unknown)}")
    args.unknown_flags = unknown
    return args.run(args)


def _log_to_stderr() -> None:
    logger = logging.getLogger("qdmr_jax")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    keep_freed_memory()
    _log_to_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Its encoding may lack a user's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        # The reader left, as `head` does. Python would flush again, and fail again, on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, OSError) as error:
        print("qdmr-jax:", *str(error).splitlines(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
