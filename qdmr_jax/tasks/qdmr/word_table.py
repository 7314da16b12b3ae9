"""Facts about words, counted from BREAK's training files by tools/count_dropped_words.py."""

import dataclasses
import functools
import json
from pathlib import Path

TABLE_FILE = Path(__file__).with_name("word_table.json")


@dataclasses.dataclass(frozen=True, eq=False)
class WordTable:
    lemmas: dict[str, str]  # only those that cutting a suffix cannot find: "wrote" -> "write"
    drop_rates: dict[str, float]  # how often no gold step carries the word, smoothed
    rare_drop_rate: float

    def drop_rate(self, word: str) -> float:
        return self.drop_rates.get(word, self.rare_drop_rate)


@functools.cache
def word_table() -> WordTable:
    return WordTable(**json.loads(TABLE_FILE.read_text(encoding="utf-8")))
