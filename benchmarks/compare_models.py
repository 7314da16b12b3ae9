"""Which of these models is best on the held-out rows? Each is paired with the first.

    python benchmarks/compare_models.py BREAK_DIR MODEL MODEL [MODEL ...]

The search is greedy. Every model must have been trained with the `holdout` variant.
"""

import argparse

import numpy as np
from held_out import HeldOut, print_comparison

from qdmr_jax import Parser


def score(model: str, held_out: HeldOut) -> np.ndarray:
    return held_out.score(Parser.load(model).parse_batch(held_out.questions, search="greedy"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="BREAK_DIR")
    parser.add_argument("control", metavar="MODEL")
    parser.add_argument("others", metavar="MODEL", nargs="+")
    args = parser.parse_args()
    held_out = HeldOut(args.data)
    control = score(args.control, held_out)
    for model in args.others:
        print(model)
        print_comparison(control, score(model, held_out))


if __name__ == "__main__":
    main()
