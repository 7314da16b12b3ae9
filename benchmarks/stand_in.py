"""Made-up rows with BREAK's lengths, for a machine that has neither BREAK nor BART's weights.

A random model learns them by heart. A search's cost depends on the model's being sure of itself,
which noise is not.
"""

import random
from typing import NamedTuple

from qdmr_jax.tasks.qdmr.word_table import word_table


class Size(NamedTuple):
    width: int
    layers: int
    heads: int
    tokens: int  # of the embedding
    rows: int
    batch_size: int
    steps: int
    learning_rate: float
    questions: int  # that are searched; the rows are repeated


BASE = Size(768, 6, 12, 50_265, 512, 32, steps=1500, learning_rate=2e-4, questions=7760)
REDUCED = Size(32, 1, 2, 1024, 4, 4, steps=200, learning_rate=1e-2, questions=8)


def made_up_rows(count: int) -> list[tuple[str, str]]:
    """Questions of about 16 words, and graphs of about 5 steps that copy runs of them."""
    draw = random.Random(0)
    known = sorted(word for word in word_table().drop_rates if word.isascii() and word.isalpha())
    common = draw.sample(known, min(len(known), 1000))
    rows = []
    for _ in range(count):
        runs = [
            " ".join(draw.sample(common, draw.randint(2, 4))) for _ in range(draw.randint(2, 8))
        ]
        steps = [
            f"#{number} {draw.choice(['of', 'that are'])} {run}" if number else run
            for number, run in enumerate(runs)
        ]
        rows.append((f"which {' '.join(runs)}", "return " + " ;return ".join(steps)))
    return rows
