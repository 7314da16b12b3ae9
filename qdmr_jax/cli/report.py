"""qdmr-jax report."""

import argparse
import logging
from pathlib import Path

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "workdirs", nargs="+", type=Path, metavar="WORKDIR", help="or the folder of a sweep"
    )
    parser.add_argument(
        "--output",
        type=Path,
        required=True,
        metavar="FILE",
        help=".html for tables and plots; .md or .tex for the tables alone",
    )
    parser.add_argument(
        "--control",
        metavar="NAME",
        help="the run that the others are tested against, or its workdir "
        "(default: a sweep's `default`, or else the first)",
    )


def run(args: argparse.Namespace) -> int:
    suffix = args.output.suffix.lower()
    if suffix not in (".html", ".htm", ".md", ".tex"):  # so no run's file is overwritten
        raise InputError(f"end --output in .html, .md or .tex, not {args.output}")

    # These load JAX and SciPy, which --help should not.
    from qdmr_jax.training.runs import find_control, group_by_settings, read_runs
    from qdmr_jax.viz.report_page import render
    from qdmr_jax.viz.report_page.comparison import sections
    from qdmr_jax.viz.report_page.markup import latex, markdown

    runs = read_runs(args.workdirs)
    for waiting in (run for run in runs if run.is_decoding):
        logger.warning("%s has no predictions yet; its command makes them", waiting.workdir)
    groups = group_by_settings(runs)
    tables = sections(groups, find_control(groups, args.control))
    markup = {".md": markdown, ".tex": latex}.get(suffix)
    with atomic_text(args.output) as file:
        file.write(markup(tables) if markup else render(groups, tables))
    print(markdown(tables), end="")
    return 0
