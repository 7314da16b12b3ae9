"""Counts how often BREAK's training golds drop each question word, and writes the word table.

python tools/count_dropped_words.py DATA/break
"""

import argparse
import collections
import csv
import dataclasses
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import lemminflect

from qdmr_jax.tasks.qdmr.word_matching import lacking_places, split_words, stem
from qdmr_jax.tasks.qdmr.word_table import TABLE_FILE, WordTable

FOLDERS = {"low": "QDMR", "high": "QDMR-high-level"}
MIN_QUESTIONS = 4  # a word in fewer has the rate of all such words
PRIOR_WEIGHT = 4  # that rate counts as this many more questions for every other word


class Gold(NamedTuple):
    source: str
    question: str
    steps: list[str]


def read_golds(break_dir: Path, level: str) -> list[Gold]:
    with (break_dir / FOLDERS[level] / "train.csv").open(encoding="utf-8", newline="") as file:
        return [
            Gold(
                row["question_id"].split("_")[0],
                row["question_text"],
                row["decomposition"].split(";"),
            )
            for row in csv.DictReader(file)
        ]


def irregular_lemmas(forms: Iterable[str]) -> dict[str, str]:
    lemmas: dict[str, str] = {}
    for form in sorted(forms):
        found = lemminflect.getAllLemmas(form)
        for lemma in found.get("VERB", ()) + found.get("NOUN", ()):
            if lemma.isalpha() and stem(lemma) != stem(form):
                lemmas.setdefault(form, lemma)
    return lemmas


def count_table(golds: Sequence[Gold]) -> WordTable:
    questions = [[word.form for word in split_words(gold.question)] for gold in golds]
    seen = collections.Counter(form for forms in questions for form in set(forms))
    lemmas = irregular_lemmas(seen)
    dropped: collections.Counter[str] = collections.Counter()
    for gold, forms in zip(golds, questions, strict=True):
        dropped.update({forms[place] for place in lacking_places(forms, gold.steps, lemmas)})
    rare = {form for form, count in seen.items() if count < MIN_QUESTIONS}
    prior = sum(dropped[form] for form in rare) / sum(seen[form] for form in rare)
    rates = {
        form: float(f"{(dropped[form] + PRIOR_WEIGHT * prior) / (seen[form] + PRIOR_WEIGHT):.2g}")
        for form in sorted(seen.keys() - rare)
    }
    return WordTable(lemmas, rates, round(prior, 4))


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    arguments.add_argument("break_dir", type=Path, help="holds QDMR/ and QDMR-high-level/")
    break_dir = arguments.parse_args().break_dir
    table = count_table([gold for level in FOLDERS for gold in read_golds(break_dir, level)])
    text = json.dumps(dataclasses.asdict(table), indent=0, separators=(",", ":"))
    TABLE_FILE.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
