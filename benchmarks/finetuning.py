"""What `break:finetune` gains on a new domain, and what it loses on BREAK.

    python benchmarks/finetuning.py BREAK_DIR WORK_DIR [--runs tickets-40,...] [--config.KEY=VALUE]

A domain in domains/ is model-labelled. Its training rows are drawn from templates, and the smaller
set is the start of the larger; the command holds a fifth of them out. Its test rows were written
one by one, with the same conventions but other wordings and names. Every parse is greedy.

To choose a setting, pass `--split train`. That takes BREAK's rows from the slice of its training
file that the shipped model held out, and the domain's from further draws of the templates.
"""

import argparse
import collections
import csv
import random
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from qdmr_jax import Parser, metrics
from qdmr_jax.cli.main import main as command
from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.uncertainty import bootstrap_intervals
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.model_labelled import Templates, words_of
from qdmr_jax.tasks.subsets import split_holdout

DOMAINS = Path(__file__).with_name("domains")
RUNS = "tickets-40,recipes-40,tickets-200,recipes-200"
MOST_ROWS = 200


def test_rows(domain: str) -> list[Example]:
    rows = read_rows(DOMAINS / f"{domain}_test.tsv", ("question_text", "decomposition"))
    return [
        Example("", row.question_text or "", Graph.from_text(row.decomposition or ""))
        for row in rows
    ]


def drawn_rows(domain: str, count: int) -> list[Example]:
    templates, chance = Templates.read(DOMAINS / f"{domain}.toml"), random.Random(0)
    taken = {words_of(row.question) for row in test_rows(domain)}
    rows: list[Example] = []
    while len(rows) < count:
        question, graph = templates.draw(chance)
        if words_of(question) not in taken:
            taken.add(words_of(question))
            rows.append(Example("", question, graph))
    return rows


def break_rows(folder: str, split: str, count: int) -> list[Example]:
    data = load_break("low", folder)
    if split == "dev":
        return random.Random(0).sample(list(data.dev), count)
    sources = collections.Counter(row.source for row in data.dev)
    return split_holdout(list(data.train), sources)[1][:count]


def parsed(parser: Parser, rows: Sequence[Example]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's LF-EM in points, its parse and its confidence."""
    results = parser.parse_batch([row.question for row in rows], "greedy")
    right = [
        100.0 * metrics.logical_form_em(str(result), str(row.graph), row.question)
        for result, row in zip(results, rows, strict=True)
    ]
    confidences = [result.confidence or 0.0 for result in results]
    return np.array(right), np.array(list(map(str, results))), np.array(confidences)


def finetune(rows: Sequence[Example], workdir: Path, config: str, flags: Sequence[str]) -> None:
    workdir.parent.mkdir(parents=True, exist_ok=True)
    with (path := workdir.with_suffix(".csv")).open("w", newline="", encoding="utf-8") as file:
        cells = ((row.question, str(row.graph)) for row in rows)
        csv.writer(file).writerows([("question_text", "decomposition"), *cells])
    named = [f"--config={config}:finetune", f"--config.data.dir={path}", f"--workdir={workdir}"]
    if status := command(["train", *named, *flags]):
        raise SystemExit(status)


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    arguments.add_argument("break_dir")
    arguments.add_argument("work_dir", type=Path, help="finished runs there are reused")
    arguments.add_argument("--runs", default=RUNS)
    arguments.add_argument("--split", choices=("dev", "train"), default="dev")
    arguments.add_argument("--break-rows", type=int, default=400)
    arguments.add_argument("--size", choices=("base", "small"), default="base")
    args, flags = arguments.parse_known_args()
    config = "break" if args.size == "base" else "break_small"
    runs = [run.split("-") for run in args.runs.split(",")]

    general = break_rows(args.break_dir, args.split, args.break_rows)
    own = {
        domain: test_rows(domain)
        if args.split == "dev"
        else drawn_rows(domain, MOST_ROWS + 44)[MOST_ROWS:]
        for domain, _ in runs
    }
    start = Parser.load(size=args.size)
    own_before = {domain: parsed(start, rows)[0].mean() for domain, rows in own.items()}
    before, parses_before, confidence_before = parsed(start, general)
    del start

    table = [
        f"| Domain | Rows | Its LF-EM | LF-EM on {len(general)} BREAK {args.split} rows | "
        "Change (95% interval) | Same parse | Mean confidence | CPU seconds |",
        "|---" * 8 + "|",
    ]
    for domain, count in runs:
        workdir, began = args.work_dir / f"{domain}-{count}", time.process_time()
        finetune(drawn_rows(domain, int(count)), workdir, config, flags)
        seconds, tuned = time.process_time() - began, Parser.load(workdir)
        own_after = parsed(tuned, own[domain])[0].mean()
        after, parses, confidence = parsed(tuned, general)
        del tuned
        ((low, high),) = bootstrap_intervals((after - before)[:, None])
        table.append(
            f"| {domain} | {count} | {own_before[domain]:.1f} to {own_after:.1f} | "
            f"{before.mean():.1f} to {after.mean():.1f} | "
            f"{(after - before).mean():+.1f} ({low:+.1f} to {high:+.1f}) | "
            f"{(parses == parses_before).mean():.0%} | "
            f"{confidence_before.mean():.2f} to {confidence.mean():.2f} | {seconds:.0f} |"
        )
        print(table[-1], flush=True)
    print("", *table, sep="\n")


if __name__ == "__main__":
    main()
