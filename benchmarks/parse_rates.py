"""Questions a second for models of any BREAK family, on the same dev questions.

    python benchmarks/parse_rates.py BREAK_DIR paper=runs/copynet flat=runs/bart fast=

Each argument is a search and a model; with none, it is the shipped one. A model parses the
questions twice, and only the second time counts, since the first compiles.
"""

import argparse
import functools

from workload import Setup, seconds

from qdmr_jax import Parser


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    arguments.add_argument("data", help="the folder that holds QDMR/")
    arguments.add_argument("systems", nargs="+", metavar="SEARCH=MODEL")
    arguments.add_argument("--questions", type=int, default=192, help="spread evenly over dev")
    args = arguments.parse_args()
    questions = Setup(args.data, args.questions, "", None, None).dev_questions()
    for system in args.systems:
        search, _, model = system.partition("=")
        parse = functools.partial(Parser.load(model or None).parse_batch, questions, search)
        steps = sum(len(result.steps) for result in parse()) / len(questions)
        rate = len(questions) / seconds(parse)
        print(f"{system}: {rate:.1f} questions a second, {steps:.1f} steps each", flush=True)


if __name__ == "__main__":
    main()
