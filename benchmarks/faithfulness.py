"""How often parses keep every constraint of a question, and whether `omitted` names the lost ones.

    qdmr-jax parse --level low --input benchmarks/faithfulness.jsonl --output low.jsonl
    python benchmarks/faithfulness.py low.jsonl [--failures]

The 160 questions and their constraints are model-labelled, and no model may train on them. This
script shares no code with the check behind `omitted`. A constraint has the question's `words`
and one `check`:

    words     the steps match `pattern`, `count` times (once by default), in any case
    verbatim  a step holds the words with the question's own case, spacing and punctuation
    boolean   the last step asks for yes or no
    hops      each of `patterns` has a step that holds none of the others

Only the first is about missing words, which is all that `omitted` can name, so the named share
is given both for that check and for all four.
"""

import argparse
import collections
import json
import re
from pathlib import Path

QUESTIONS = Path(__file__).with_suffix(".jsonl")
BOOLEAN = re.compile(
    r"(if|whether|is|are|was|were|do|does|did|has|have|had|can|could|will|would)\b", re.IGNORECASE
)


def read_lines(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file if line.strip()]


def split_steps(decomposition: str) -> list[str]:
    return [" ".join(step.split()).removeprefix("return ") for step in decomposition.split(";")]


def is_kept(constraint: dict, steps: list[str]) -> bool:
    text = "\n".join(steps)
    match constraint["check"]:
        case "words":
            found = re.findall(constraint["pattern"], text, re.IGNORECASE)
            return len(found) >= constraint.get("count", 1)
        case "verbatim":
            return constraint["words"] in text
        case "boolean":
            return bool(BOOLEAN.match(steps[-1]))
        case "hops":
            hops = constraint["patterns"]
            held = [[hop for hop in hops if re.search(hop, step, re.IGNORECASE)] for step in steps]
            return all([hop] in held for hop in hops)
    raise ValueError(f"unknown check {constraint['check']!r}")


def lost_constraints(constraints: list[dict], steps: list[str]) -> list[dict]:
    """A missing name or hop is one loss: its spelling or its place is not counted again."""
    lost = [constraint for constraint in constraints if not is_kept(constraint, steps)]
    missing = {word for each in lost if each["check"] == "words" for word in each["words"].split()}
    return [
        each
        for each in lost
        if each["check"] == "words" or missing.isdisjoint(each["words"].split())
    ]


def is_named(constraint: dict, omitted: list[str]) -> bool:
    def words(text: str) -> set[str]:
        return set(re.findall(r"\w+", text.lower()))

    return bool(words(constraint["words"]) & words(" ".join(omitted)))


def share(part: int, whole: int) -> str:
    return f"{part}/{whole}" + (f" ({part / whole:.1%})" if whole else "")


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    arguments.add_argument("parses", type=Path, help="the JSON Lines that qdmr-jax parse wrote")
    arguments.add_argument("--failures", action="store_true", help="also print the failing rows")
    args = arguments.parse_args()
    rows = read_lines(QUESTIONS)
    parses = {parse["question_id"]: parse for parse in read_lines(args.parses)}
    if absent := [row["question_id"] for row in rows if row["question_id"] not in parses]:
        arguments.error(f"{args.parses} lacks {absent[0]}; parse all of {QUESTIONS.name}")

    counts: dict[str, collections.Counter] = collections.defaultdict(collections.Counter)
    for row in rows:
        parse = parses[row["question_id"]]
        steps, omitted = split_steps(parse["decomposition"] or ""), parse.get("omitted") or []
        lost = lost_constraints(row["constraints"], steps)
        lost_words = [each for each in lost if each["check"] == "words"]
        counts[row["kind"]].update(
            rows=1,
            faithful=int(not lost),
            lost=len(lost),
            named=sum(is_named(each, omitted) for each in lost),
            lost_words=len(lost_words),
            named_words=sum(is_named(each, omitted) for each in lost_words),
            flagged=int(bool(omitted) and not lost),
        )
        if lost and args.failures:
            print(f"{row['question_id']}: {row['question_text']}\n  {' ; '.join(steps)}")
            for each in lost:
                verdict = "named" if is_named(each, omitted) else "not named"
                print(f"  lost {each['words']!r} ({each['check']}), {verdict}")

    counts["all"] = sum(counts.values(), collections.Counter())
    print(
        "| kind | keep every constraint | lost words named | all losses named "
        "| faithful, yet flagged |\n|---|---|---|---|---|"
    )
    for kind, count in counts.items():
        cells = [
            share(count["faithful"], count["rows"]),
            share(count["named_words"], count["lost_words"]),
            share(count["named"], count["lost"]),
            share(count["flagged"], count["faithful"]),
        ]
        print(f"| {kind} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
