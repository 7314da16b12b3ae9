"""The flags and checks that the commands which read users' tables share."""

import argparse
import io
from collections.abc import Mapping

from qdmr_jax.errors import InputError
from qdmr_jax.io.columns import ReadOptions
from qdmr_jax.io.sources import would_overwrite


def text_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is unknown; try cp1252 or utf-16") from None
    return name


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--question-column", metavar="NAME", help="if it has an unusual name")
    parser.add_argument("--id-column", metavar="NAME", help="if it has an unusual name")
    parser.add_argument(
        "--encoding", type=text_encoding, metavar="NAME", help="of the input (default: UTF-8)"
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(args.id_column, args.question_column, args.encoding)


def check_outputs(outputs: Mapping[str, str | None], inputs: Mapping[str, str | None]) -> None:
    """Refuses an output that is an input or another output. Both map a role to a path."""
    taken = {role: path for role, path in inputs.items() if path}
    for flag, path in outputs.items():
        if path == "-":
            raise InputError(f"{flag} needs a file name; the tables go to standard output")
        if path:
            for role, other in taken.items():
                if would_overwrite(path, other):
                    raise InputError(
                        f"{flag} would overwrite {path}, the {role} file; choose another"
                    )
            taken[flag] = path
