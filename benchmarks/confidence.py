"""How far a model's confidence can be trusted: its calibration, and accuracy against coverage.

    python benchmarks/confidence.py PREDICTIONS ROWS

PREDICTIONS is the JSON Lines of `qdmr-jax parse`, and ROWS what `qdmr-jax evaluate --per-row`
wrote for it. A parse is right if LF-EM says so.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np

BINS = 10
COVERAGES = (10, 20, 30, 40, 50, 75, 100)


def calibration_error(confidence: np.ndarray, is_right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    return np.abs(np.bincount(bins, weights=confidence - is_right)).sum() / len(bins)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("rows", type=Path)
    args = parser.parse_args()
    with args.rows.open(encoding="utf-8-sig", newline="") as file:
        verdicts = {row["question_id"]: row["logical_form_em"] for row in csv.DictReader(file)}
    parses = [json.loads(line) for line in args.predictions.read_bytes().splitlines()]
    is_right = np.array([float(verdicts[parse["question_id"]]) for parse in parses])
    confidence = np.array([parse["confidence"] or 0 for parse in parses])
    probability = np.exp([-np.inf if parse["error"] else parse["log_prob"] for parse in parses])

    print(f"{len(parses)} rows, LF-EM {100 * is_right.mean():.1f}")
    for name, values in {"confidence": confidence, "exp(log_prob)": probability}.items():
        error, brier = calibration_error(values, is_right), ((values - is_right) ** 2).mean()
        print(f"{name}: mean {values.mean():.3f}, calibration error {error:.3f}, Brier {brier:.3f}")
    surest_first = np.argsort(-confidence)
    for coverage in COVERAGES:
        kept = surest_first[: max(1, len(parses) * coverage // 100)]
        accuracy, least = 100 * is_right[kept].mean(), confidence[kept[-1]]
        print(f"surest {coverage:3}%: LF-EM {accuracy:.1f}, confidence at least {least:.2f}")


if __name__ == "__main__":
    main()
