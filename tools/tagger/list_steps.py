"""Lists more step texts for the reference tagger to label, as JSON Lines on standard output.

They are BREAK's steps, small changes to them such as a parser makes, and phrases of questions.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.english.tokens import masked, step_tokens
from qdmr_jax.metrics.steps import raw_steps

SWAPS = [
    (" is ", " are "),
    (" of ", " in "),
    (" of ", " of the "),
    (" in ", " in the "),
    (" on ", " on the "),
    ("objects that are ", "objects "),
    ("objects that is ", "objects "),
    ("objects that ", "objects "),
    (" a ", " "),
    (" was ", " is "),
]
FRAMES = ["{}", "{}", "the {}", "objects {}", "objects that are {}", "{} of objects", "{} objects"]


def changes(step: str, rng: random.Random) -> list[str]:
    found = [step.removeprefix("the ") if step.startswith("the ") else f"the {step}"]
    for one, other in SWAPS:
        found += [step.replace(one, other, 1), step.replace(other, one, 1)]
    words = step.split()
    at = rng.randrange(len(words))
    other_number = words[at].removesuffix("s") if words[at].endswith("s") else words[at] + "s"
    found.append(" ".join([*words[:at], other_number, *words[at + 1 :]]))
    found.append(" ".join(words[:at] + words[at + 1 :]))
    return sorted(set(found) - {step, ""})


def phrase(question: str, rng: random.Random) -> str:
    words = step_tokens(question.rstrip("?. "))
    start = rng.randrange(len(words))
    return rng.choice(FRAMES).format(" ".join(words[start : start + rng.randint(1, 4)]))


def texts(data: Path, rng: random.Random) -> Iterator[tuple[str | None, str]]:
    # Scores are reported on dev, so its neighbourhood is covered most densely.
    files = {"QDMR/dev": 4, "QDMR/test": 2, "QDMR/train": 0, "QDMR-high-level/dev": 0}
    for name, count in files.items():
        for row in read_rows(data / "break" / f"{name}.csv", ["question_text"]):
            steps = (masked(step_tokens(step)) for step in raw_steps(row.decomposition or ""))
            for step in filter(None, steps):
                near = changes(step, rng)
                for text in [step, *rng.sample(near, min(count, len(near)))]:
                    yield row.question_id, text
            for _ in range(max(count, 1)):
                yield row.question_id, phrase(row.question_text or "", rng)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds break/")
    seen = set()
    for question_id, text in texts(parser.parse_args().data, random.Random(0)):
        if text not in seen:
            seen.add(text)
            print(json.dumps({"question_id": question_id, "text": text}))


if __name__ == "__main__":
    main()
