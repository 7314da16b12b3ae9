"""How often the report's test calls two equal recipes different, and how often it finds a gap.

    python benchmarks/false_positives.py [TRIALS]

The scores are simulated. A row is right with a probability that depends on the row, on how the
recipe suits it, and on the run's seed. No recipe is better, but for the stated gap.
"""

import sys

import numpy as np
from scipy import special

from qdmr_jax.metrics.across_seeds import difference

ROWS = 1000
SEEDS = ((2, 2), (3, 3), (5, 5), (1, 3))
# The standard deviation of each side's score over seeds, and the true gap; all in points.
CASES = ((0, 0, 0), (1, 1, 0), (3, 3, 0), (3, 1, 0), (1, 1, 5))
_LOGITS_A_POINT = 0.068  # for rows that differ as much as these do


def runs(
    random: np.random.Generator, ease: np.ndarray, seeds: int, spread: float, gap: float
) -> np.ndarray:
    suits = random.normal(0, 0.7, len(ease))
    quality = random.normal(gap, spread, (seeds, 1)) * _LOGITS_A_POINT
    return (random.random((seeds, len(ease))) < special.expit(ease + suits + quality)) * 1.0


def main(trials: int) -> None:
    random = np.random.default_rng(0)
    print("seeds  spreads  gap  p < 0.05: rows and seeds, rows alone")
    for seeds in SEEDS:
        for *spreads, gap in CASES:
            found = []
            for _ in range(trials):
                ease = random.normal(0, 2, ROWS)
                variant = runs(random, ease, seeds[0], spreads[0], gap)
                control = runs(random, ease, seeds[1], spreads[1], 0)
                averaged = (side.mean(axis=0, keepdims=True) for side in (variant, control))
                found.append([difference(variant, control).p_value, difference(*averaged).p_value])
            print(seeds, spreads, gap, *(f"{rate:.3f}" for rate in np.less(found, 0.05).mean(0)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
