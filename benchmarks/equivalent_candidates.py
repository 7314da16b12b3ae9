"""Does it pay to sum the probability of candidates that share a logical form, before choosing?

    python benchmarks/equivalent_candidates.py BREAK_DIR [--model DIR]

Parses the held-out training rows, so the model must have been trained with the `holdout` variant.
"""

import argparse
import collections
import math

from held_out import HeldOut, print_comparison

from qdmr_jax import Decomposition, Parser
from qdmr_jax.metrics.lf_em import logical_form_key


def by_summed_probability(result: Decomposition) -> Decomposition:
    """The best candidate of the likeliest logical form. One that has no form stands alone."""
    groups = collections.defaultdict(list)
    for candidate in (result, *result.alternatives):
        key = logical_form_key(str(candidate), result.question_text)
        groups[key or str(candidate)].append(candidate)
    return max(groups.values(), key=lambda group: sum(map(_probability, group)))[0]


def _probability(result: Decomposition) -> float:
    return 0.0 if result.log_prob is None else math.exp(result.log_prob)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="BREAK_DIR")
    parser.add_argument("--model", metavar="DIR")
    args = parser.parse_args()
    held_out = HeldOut(args.data)
    results = Parser.load(args.model).parse_batch(held_out.questions, top_k=5)
    chosen = [by_summed_probability(result) for result in results]
    changed = sum(new is not old for new, old in zip(chosen, results, strict=True))
    print(f"{changed} of {len(results)} parses change")
    print_comparison(held_out.score(results), held_out.score(chosen))


if __name__ == "__main__":
    main()
