"""qdmr-jax report."""

import argparse
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdirs", nargs="+", type=Path, metavar="WORKDIR", help="or the folder of a sweep"
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FILE.html")


def run(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() not in (".html", ".htm"):  # so no run's file is overwritten
        raise InputError(f"the report is a web page; end --output in .html, not {args.output}")

    # These load JAX and Matplotlib, which --help should not.
    from qdmr_jax.training.runs import group_by_settings, read_runs
    from qdmr_jax.viz.report_page import render
    from qdmr_jax.viz.report_page.comparison import markdown, score_table

    groups = group_by_settings(read_runs(args.workdirs))
    with atomic_text(args.output) as file:
        file.write(render(groups))
    print(markdown(score_table(groups)), end="")
    return 0
