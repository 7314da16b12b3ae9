"""qdmr-jax export."""

import argparse
from pathlib import Path

from qdmr_jax.io.output import refuse_url


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdir", metavar="WORKDIR", help="or a model folder, or org/name on the Hub"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="DIR", help="a new folder")
    parser.add_argument(
        "--checkpoint", type=int, metavar="STEP", help="of a workdir (default: its best)"
    )
    parser.add_argument(
        "--standalone", action="store_true", help="add the backbone and tokenizer, for offline use"
    )
    parser.add_argument("--half", action="store_true", help="store float16, for half the size")


def run(args: argparse.Namespace) -> int:
    refuse_url(args.output)

    from qdmr_jax.models.loading import load_model  # loads JAX, which --help should not

    dtype = "float16" if args.half else "float32"
    load_model(args.workdir, args.checkpoint).save(args.output, args.standalone, dtype)
    print(args.output)
    return 0
