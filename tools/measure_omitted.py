"""Measures the check behind `omitted` on training golds, with no parser.

    python tools/measure_omitted.py DATA/break

The word table is counted afresh on four fifths of the training questions, and the figures come
from the rest. An intact gold stands in for a right parse, though some golds do lose a constraint.
For recall, one constraint at a time is deleted from a gold that copies it from its question.
"""

import argparse
import collections
import random
import re
import time
import zlib
from pathlib import Path

from count_dropped_words import FOLDERS, Gold, count_table, read_golds

from qdmr_jax.tasks.qdmr.faithfulness import looks_english, omitted_words
from qdmr_jax.tasks.qdmr.word_table import WordTable

LOW_DEV_ROWS = {
    "ATIS": 457, "GEO": 50, "SPIDER": 502, "CLEVR": 2215,
    "DROP": 1268, "CWQ": 475, "NLVR2": 1805, "COMQA": 988,
}  # fmt: skip
CONSTRAINTS = {
    "negation": r"not|no|never|without|except|besides",
    "number": r"\d+(?:[,.]\d+)+|\d{1,3}|two|three|four|five|six|seven|eight|nine|ten",
    "date": r"\d{4}|(?i:\w+day|january|february|march|april|june|july|august|\w+ber \d+)",
    "name": r"(?<=[a-z] )[A-Z][a-z]+(?: [A-Z][a-z]+)*",
    "rank": r"(?:high|low|larg|small|long|short|bigg|old|young|cheap)est|top|first|second|last",
    "comparison": r"more|less|fewer|before|after|over|under|at least|at most",
    "any long word": r"[a-z]{6,}",
}


def is_held_out(gold: Gold) -> bool:
    return zlib.crc32(gold.question.encode()) % 5 == 0


def fired_share(golds: list[Gold], table: WordTable, mix: dict[str, int] | None) -> float:
    fired = collections.defaultdict(list)
    for gold in golds:
        fired[gold.source].append(bool(omitted_words(gold.question, gold.steps, table)))
    mix = mix or {source: len(rows) for source, rows in fired.items()}
    total = sum(weight * sum(fired[source]) / len(fired[source]) for source, weight in mix.items())
    return total / sum(mix.values())


def named_deletions(golds: list[Gold], table: WordTable, pattern: str) -> list[bool]:
    choose, named = random.Random(0).choice, []
    for gold in golds:
        text = ";".join(gold.steps).replace("return ", "")
        asked = re.findall(rf"\b(?:{pattern})\b", gold.question)
        if copied := [words for words in asked if re.search(rf"(?<!#)\b{words}\b", text)]:
            words = choose(copied)
            steps = re.sub(rf"(?<!#)\b{words}\b", "", text).split(";")
            omitted = omitted_words(gold.question, steps, table)
            named.append(not set(words.split()).isdisjoint(omitted))
    return named


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    arguments.add_argument("break_dir", type=Path, help="holds QDMR/ and QDMR-high-level/")
    break_dir = arguments.parse_args().break_dir
    golds = {level: read_golds(break_dir, level) for level in FOLDERS}
    table = count_table([gold for rows in golds.values() for gold in rows if not is_held_out(gold)])
    for level, rows in golds.items():
        held_out = list(filter(is_held_out, rows))
        start = time.process_time()
        fired = fired_share(held_out, table, LOW_DEV_ROWS if level == "low" else None)
        each = (time.process_time() - start) / len(held_out) * 1000
        print(f"{level}: fires on {fired:.1%} of {len(held_out)} intact golds, {each:.2f} ms each")
        for kind, pattern in CONSTRAINTS.items():
            named = named_deletions(held_out, table, pattern)
            print(f"  {kind}: names {sum(named) / len(named):.1%} of {len(named)} deletions")
        foreign = sum(not looks_english(gold.question) for gold in rows)
        print(f"  not taken for English: {foreign} of all {len(rows)} training questions")


if __name__ == "__main__":
    main()
