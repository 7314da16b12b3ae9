"""Joins files of model-labelled rows into one, for `data.extra`.

    python tools/join_labels.py nlvr2.csv labels.csv --output extra.csv

A question's first label is kept. A parse that was refused, or that omits a word, is left out.
"""

import argparse
import csv
from pathlib import Path

_COLUMNS = ("question_id", "question_text", "decomposition")


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("files", nargs="+", type=Path)
    flags.add_argument("--output", type=Path, required=True)
    options = flags.parse_args()
    kept: dict[str, list[str]] = {}
    for path in options.files:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                if not (row.get("error") or row.get("omitted")):
                    kept.setdefault(row["question_text"], [row[name] for name in _COLUMNS])
    with options.output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *kept.values()])
    print(len(kept), "rows")


if __name__ == "__main__":
    main()
