"""Joins files of model-labelled rows into one, for `data.extra`.

    python tools/join_labels.py nlvr2.csv labels.csv --output extra.csv

A question's first label is kept. A parse that was refused, that runs on, or that omits a word is
left out.
"""

import argparse
import csv
from pathlib import Path

_COLUMNS = ("question_id", "question_text", "decomposition")
_MAX_WORDS = 100  # one longer graph would widen every row of every batch


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("files", nargs="+", type=Path)
    flags.add_argument("--output", type=Path, required=True)
    flags.add_argument("--keep-omitting", action="store_true", help="for tools/distil.py")
    options = flags.parse_args()
    kept: dict[str, list[str]] = {}
    for path in options.files:
        with path.open(encoding="utf-8-sig", newline="") as file:
            for row in csv.DictReader(file):
                omits = row.get("omitted") and not options.keep_omitting
                runs_on = len(row["decomposition"].split()) > _MAX_WORDS
                if not (row.get("error") or omits or runs_on):
                    kept.setdefault(row["question_text"], [row[name] for name in _COLUMNS])
    with options.output.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *kept.values()])
    print(len(kept), "rows")


if __name__ == "__main__":
    main()
