"""qdmr-jax explain."""

import argparse
import logging

from qdmr_jax.cli import explain_file
from qdmr_jax.cli.file_arguments import add_table_arguments
from qdmr_jax.cli.parse import add_model_arguments, load_parser
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text
from qdmr_jax.search.settings import check_top_k, search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

logger = logging.getLogger(__name__)


def _gold(text: str) -> Graph:
    try:
        return Graph.from_text(text)
    except InputError as error:
        example = '"return cubes ;return #1 that are red"'
        raise argparse.ArgumentTypeError(f"{error}; write it as in {example}") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("question", nargs="?", metavar="QUESTION")
    parser.add_argument(
        "--input", metavar="FILE", help="questions with gold graphs, whose verdicts are counted"
    )
    parser.add_argument(
        "--output", metavar="FILE", help="a question's HTML page, or a .csv of a file's verdicts"
    )
    parser.add_argument(
        "--gold", type=_gold, metavar="DECOMPOSITION", help="the right graph, to look for"
    )
    parser.add_argument(
        "--top-k", type=int, metavar="N", help="graphs to search for (default: the outer beam)"
    )
    add_table_arguments(parser)
    add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if (args.question is None) == (args.input is None):
        raise InputError("give either a question or --input FILE")
    if args.input is not None:
        return explain_file.run(args)
    if args.output is None:
        raise InputError("a question's explanation is a page; name it with --output FILE.html")
    outer = search_settings(args.search, beams=args.beams).outer
    settings = search_settings(args.search, outer if args.top_k is None else args.top_k, args.beams)
    check_top_k(settings.top_k, outer)
    if not settings.is_nested:
        raise InputError("a flat search keeps no beam of actions to show; use another --search")
    with atomic_text(args.output) as file:
        # These load JAX, which a mistake above should not wait for.
        from qdmr_jax.models.decoder import tidy
        from qdmr_jax.parser import to_graph
        from qdmr_jax.viz.explain_page import render

        parser = load_parser(args)
        gold = args.gold and to_graph(args.gold.steps)
        explanation = parser.decoder.explain(tidy(args.question), settings, gold)
        file.write(render(explanation, args.search))
    logger.info("Wrote %s", args.output)
    return 0
