"""Times `qdmr-jax evaluate` on all of dev, start-up included, without GED and with it.

    python benchmarks/scoring.py DATA [--predictions FILE]

DATA holds break/ and metrics/. Without a prediction file, each dev row is paired with a real
CopyNet prediction for some test question of the same source. That is harder than a real run:
almost no pair is equal, so little work is skipped, and unlike graphs make GED search longest.
"""

import argparse
import collections
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.scoring import METRICS

PROGRAM = "import sys; from qdmr_jax.cli.main import main; sys.exit(main())"


def write_mismatched_predictions(data: Path, gold: Path, path: Path) -> None:
    by_source = collections.defaultdict(list)
    with (data / "metrics" / "test_forms.jsonl").open(encoding="utf-8") as file:
        for row in map(json.loads, file):
            by_source[row["question_id"].split("_")[0]].append(row["prediction"])
    supply = {source: itertools.cycle(texts) for source, texts in by_source.items()}
    with path.open("w", encoding="utf-8") as file:
        for gold_row in read_rows(gold, ["question_id"]):
            source = (gold_row.question_id or "").split("_")[0]
            print(json.dumps({"decomposition": next(supply[source])}), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--predictions", type=Path)
    args = parser.parse_args()
    gold = args.data / "break" / "QDMR" / "dev.csv"
    with tempfile.TemporaryDirectory() as folder:
        predictions, output = args.predictions, Path(folder, "metrics.json")
        if predictions is None:
            predictions = Path(folder, "predictions.jsonl")
            write_mismatched_predictions(args.data, gold, predictions)
        for label, names in (("without GED", METRICS[:-1]), ("with GED", METRICS)):
            flags = [f"--gold={gold}", f"--predictions={predictions}", f"--output={output}"]
            command = [sys.executable, "-c", PROGRAM, "evaluate", f"--metrics={','.join(names)}"]
            start, start_cpu = time.perf_counter(), sum(os.times()[2:4])
            subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
            seconds, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - start_cpu
            result = json.loads(output.read_text())
            bounds = f", {result['ged_upper_bounds']} upper bounds" if "ged" in names else ""
            print(f"{label}: {result['rows']} rows in {seconds:.1f} s ({cpu:.1f} CPU s){bounds}")


if __name__ == "__main__":
    main()
