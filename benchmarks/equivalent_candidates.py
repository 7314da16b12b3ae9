"""Does it pay to sum the probability of candidates that share a logical form, before choosing?

    python benchmarks/equivalent_candidates.py BREAK_DIR [--model DIR]

Parses the held-out training rows, so the model must have been trained with the `holdout` variant.
"""

import argparse
import collections
import math

import numpy as np

from qdmr_jax import Decomposition, Parser, metrics
from qdmr_jax.data.break_dataset import load_break
from qdmr_jax.data.example import Example
from qdmr_jax.data.holdout import split_holdout
from qdmr_jax.metrics.lf_em import logical_form_key
from qdmr_jax.metrics.uncertainty import bootstrap_intervals, paired_p_values

METRICS = ("EM", "NormEM", "LF-EM")


def by_summed_probability(result: Decomposition) -> Decomposition:
    """The best candidate of the likeliest logical form. One that has no form stands alone."""
    groups = collections.defaultdict(list)
    for candidate in (result, *result.alternatives):
        key = logical_form_key(str(candidate), result.question_text)
        groups[key or str(candidate)].append(candidate)
    return max(groups.values(), key=lambda group: sum(map(_probability, group)))[0]


def _probability(result: Decomposition) -> float:
    return 0.0 if result.log_prob is None else math.exp(result.log_prob)


def verdicts(result: Decomposition, example: Example) -> list[float]:
    prediction, gold = str(result), str(example.graph)
    return [
        metrics.exact_match(prediction, gold),
        metrics.normalized_exact_match(prediction, gold),
        metrics.logical_form_em(prediction, gold, example.question),
    ]


def report(results: list[Decomposition], examples: list[Example], weights: list[float]) -> None:
    chosen = [by_summed_probability(result) for result in results]
    changed = sum(new is not old for new, old in zip(chosen, results, strict=True))
    print(f"{changed} of {len(results)} parses change")
    scale = 100 * len(weights) * np.array(weights)[:, None]  # so that a plain mean is weighted
    best, summed = (scale * list(map(verdicts, rows, examples)) for rows in (results, chosen))
    tests = bootstrap_intervals(summed - best), paired_p_values(summed - best)
    for name, before, after, (low, high), p in zip(METRICS, best.T, summed.T, *tests, strict=True):
        gain = f"{(after - before).mean():+.1f} ({low:+.1f} to {high:+.1f}), p = {p:.2f}"
        print(f"{name}: {before.mean():.1f} to {after.mean():.1f}, {gain}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="BREAK_DIR")
    parser.add_argument("--model", metavar="DIR")
    args = parser.parse_args()
    data = load_break("low", args.data)
    mix = collections.Counter(example.source for example in data.dev)
    _, examples, weights = split_holdout(data.train, mix)
    results = Parser.load(args.model).parse_batch([row.question for row in examples], top_k=5)
    report(results, examples, weights)


if __name__ == "__main__":
    main()
