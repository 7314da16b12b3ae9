"""Measures a folder of tagger tables against the reference evaluator, on held-out rows."""

import argparse
from pathlib import Path

import numpy as np
from recorded import dev_rows, is_held_out, json_lines

from qdmr_jax.metrics.english.tagger import Tagger
from qdmr_jax.metrics.normalized_em import forms_match, normal_form


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds break/ and metrics/")
    parser.add_argument("tables", type=Path, help="written by fit.py --hold-out")
    parser.add_argument("--all-rows", action="store_true", help="not only the held-out ones")
    args = parser.parse_args()
    tagger = Tagger(args.tables)
    gold = {key: row.decomposition or "" for key, row in dev_rows(args.data).items()}

    def chosen(name: str) -> list[dict]:
        rows = json_lines(args.data / "metrics" / name)
        return [row for row in rows if args.all_rows or is_held_out(row["question_id"])]

    for name in ("dev_forms.jsonl", "test_forms.jsonl"):
        same = [
            normal_form(row.get("prediction") or gold.get(row["question_id"], ""), tagger)
            == row["normal_form"]
            for row in chosen(name)
        ]
        print(f"{name}: {np.mean(same):.2%} of {len(same)} normal forms are the reference's")
    pairs = chosen("dev_pairs.jsonl")
    ours = np.array([forms_match(r["prediction"], gold[r["question_id"]], tagger) for r in pairs])
    theirs = np.array([bool(row["norm_em"]) for row in pairs])
    print(
        f"dev_pairs.jsonl: {np.mean(ours == theirs):.2%} of {len(pairs)} verdicts agree; "
        f"the score moves by {100 * (ours.mean() - theirs.mean()):+.2f} points"
    )


if __name__ == "__main__":
    main()
