"""Labels NLVR2 statements with low-level QDMRs, by rule, from their module programs.

    python tools/label_nlvr2.py nlvr2.jsonl --output nlvr2.csv

Each input line holds `question_text` and `module_program`. A statement that the rules are not sure
of is left out, and the reasons are counted on the terminal.
"""

import argparse
import collections
import json
from pathlib import Path

from nlvr2.claims import label
from nlvr2.program import NoLabelError

from qdmr_jax.io.output import CsvWriter, atomic_text

COLUMNS = ("question_id", "question_text", "decomposition")


def main() -> None:
    parser = argparse.ArgumentParser(description="Labels NLVR2 statements from their programs.")
    parser.add_argument("programs", type=Path, help="a JSON Lines file")
    parser.add_argument("--output", type=Path, required=True, help="the CSV file to write")
    arguments = parser.parse_args()
    outcomes: collections.Counter[str] = collections.Counter()
    with arguments.programs.open(encoding="utf-8") as lines, atomic_text(arguments.output) as file:
        writer = CsvWriter(file, COLUMNS)
        for number, row in enumerate(map(json.loads, lines)):
            try:
                graph = label(row["question_text"], row["module_program"])
            except NoLabelError as reason:
                outcomes[f"left out: {reason}"] += 1
                continue
            values = (f"NLVR2_program_{number}", row["question_text"], str(graph))
            writer.write(dict(zip(COLUMNS, values, strict=True)))
            outcomes["labelled"] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count:6} {outcome}")


if __name__ == "__main__":
    main()
