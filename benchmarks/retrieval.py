"""Measures retrieval and answers on multi-hop questions, with and without decomposing them.

    qdmr-jax parse --level high --input retrieval_dev.jsonl --output parses.jsonl
    python benchmarks/retrieval.py retrieval_dev.jsonl parses.jsonl --cache FOLDER

A row of the data has `question_id`, `question_text`, `answer`, `source`, `passages` (`title`,
`text`, `supporting`) and maybe `type` and `hops`. All rows' passages make one collection. Every
system goes through the search and fusion that the integrations use; only the steps differ.
`alone` is the exception: it is the retriever's own ranking for the whole question. `ours_untitled`
is not told the passages' titles.
"""

import argparse
import json
import re
import string
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import retrieval_models as models
import torch

from qdmr_jax import Decomposition
from qdmr_jax.answering.answers import as_text
from qdmr_jax.answering.names import Passage
from qdmr_jax.answering.retrieval import Retrieval
from qdmr_jax.tasks.qdmr.graph import references

PASSAGES_READ = 3
SYSTEMS = ("alone", "plain", "ours_no_reader", "ours_untitled", "ours", "gold", "language_model")
RETRIEVERS = {"bm25": models.bm25, "dense": models.dense}
SOURCES = ("2wiki", "hotpotqa", "musique")

Row = dict[str, Any]


def read_lines(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def passage_text(passage: Row) -> str:
    return f"{passage['title']}: {passage['text']}"


def gold_steps(row: Row) -> list[str]:
    """The data's hops. Where one names an earlier hop's answer, the reader must find it first."""
    hops, steps = row["hops"], []
    # MuSiQue writes #1 itself. 2Wiki's later hops have the answer, in some spelling, as subject.
    is_chain = row.get("type") in ("compositional", "inference", "bridge_comparison")
    earlier = [set(answer_words(hop["answer"])) for hop in hops[: len(hops) // 2]]
    for at, hop in enumerate(hops):
        subject, arrow, relation = hop["question"].rpartition(" >> ")
        if is_chain and at >= len(earlier):
            overlaps = [len(answer & set(answer_words(subject))) for answer in earlier]
            subject = f"#{np.argmax(overlaps) + 1}"
        steps.append(f"{relation} of {subject}" if arrow else hop["question"])
    return steps


def valid_steps(lines: Sequence[str]) -> list[str]:
    """A language model's lines, up to the first that refers to no earlier one."""
    for at, line in enumerate(lines):
        if not all(1 <= number <= at for number in references(line)):
            return list(lines[:at])
    return list(lines)


def steps_for(system: str, rows: list[Row], args: argparse.Namespace) -> Sequence[list[str] | None]:
    """Each row's steps, or None where the system has nothing to say."""
    if system in ("alone", "plain"):
        return [[] for _ in rows]
    if system == "gold":
        return [gold_steps(row) if row.get("hops") else None for row in rows]
    if system == "language_model":
        questions = [row["question_text"] for row in rows]
        return list(map(valid_steps, models.decompose(questions, args.language_model, args.cache)))
    parses = {p.question_id: p for p in map(Decomposition.from_dict, read_lines(args.parses))}
    return [[step.text for step in parses[row["question_id"]].steps] for row in rows]


def answer_words(text: str) -> list[str]:
    """SQuAD's normal form."""
    text = text.lower().translate(str.maketrans("", "", string.punctuation))
    return re.sub(r"\b(?:a|an|the)\b", " ", text).split()


def score(row: Row, passages: list[str], answer: str) -> dict[str, float]:
    wanted = {passage_text(passage) for passage in row["passages"] if passage["supporting"]}
    said, gold = answer_words(answer), answer_words(row["answer"])
    shared = (Counter(said) & Counter(gold)).total()
    return {
        **{f"recall@{k}": len(wanted & set(passages[:k])) / len(wanted) for k in (2, 5, 10)},
        "em": float(said == gold),
        "f1": 2 * shared / max(1, len(said) + len(gold)),
    }


def passage_for(system: str, passage: Row) -> Passage:
    if system == "alone":  # with no titles, nothing is reordered or followed
        return Passage("", passage["text"])
    return Passage.of(passage["text"], {} if system == "ours_untitled" else passage)


def measure(
    row: Row,
    steps: list[str],
    search: models.Search,
    read: Callable | None,
    passages: dict[str, Passage],
) -> Row:
    retrieval: Retrieval[str] = Retrieval(
        row["question_text"],
        steps,
        key=str,
        passage=passages.__getitem__,
        k=models.HITS,
        wants_answer=True,
        max_concurrency=1,
    )
    findings = retrieval.run(search, read)
    final = findings.answers.final if findings.answers else None
    return {
        "question_id": row["question_id"],
        "source": row["source"],
        "is_comparison": "comparison" in (row.get("type") or ""),
        "is_yes_or_no": row["answer"].lower() in ("yes", "no"),
        "searches": len(findings.hits),
        **score(row, findings.passages, as_text(final or "")),
    }


def cells(system: str, scores: list[Row], alone: list[Row]) -> dict[str, str]:
    def mean(metric: str, among: list[Row]) -> str:
        has_answers = system != "ours_no_reader" or metric.startswith("recall")
        # The gold hops have no comparing step, so they give a comparison no answer.
        is_unanswerable = system == "gold" and metric in ("em", "f1")
        if not among or not has_answers or (is_unanswerable and any(map(compares, among))):
            return ""
        return f"{100 * np.mean([row[metric] for row in among]):.1f}"

    def compares(row: Row) -> bool:
        return row["is_comparison"]

    baseline = {row["question_id"]: row["recall@5"] for row in alone}
    gains = [100 * (row["recall@5"] - baseline[row["question_id"]]) for row in scores if alone]
    error = 1.96 * np.std(gains) / len(gains) ** 0.5 if gains else 0
    return {
        "questions": str(len(scores)),
        "searches": f"{np.mean([row['searches'] for row in scores]):.1f}",
        **{f"recall@{k}": mean(f"recall@{k}", scores) for k in (2, 10, 5)},
        "gain": f"{np.mean(gains):+.1f} ± {error:.1f}" if any(gains) else "",
        **{name: mean("recall@5", [r for r in scores if r["source"] == name]) for name in SOURCES},
        "EM": mean("em", scores),
        "F1": mean("f1", scores),
        "EM, chains": mean("em", [r for r in scores if not compares(r)]),
        "EM, A or B": mean("em", [r for r in scores if compares(r) and not r["is_yes_or_no"]]),
        "EM, yes/no": mean("em", [r for r in scores if compares(r) and r["is_yes_or_no"]]),
    }


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("data", type=Path)
    flags.add_argument("parses", type=Path, help="what `qdmr-jax parse` wrote for the data")
    flags.add_argument("--cache", type=Path, required=True, help="a folder for the slow results")
    flags.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    flags.add_argument("--retrievers", nargs="+", choices=RETRIEVERS, default=list(RETRIEVERS))
    flags.add_argument("--language-model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    flags.add_argument("--threads", type=int, default=1)
    args = flags.parse_args()

    torch.set_num_threads(args.threads)
    args.cache.mkdir(parents=True, exist_ok=True)
    rows, reader = read_lines(args.data), models.Reader(args.cache)
    passages = {passage_text(passage): passage for row in rows for passage in row["passages"]}

    def read(question: str, hits: Sequence[str]) -> str:
        return reader(question, hits[:PASSAGES_READ])

    has_header = False
    for name in args.retrievers:
        search, results = RETRIEVERS[name](sorted(passages), args.cache), dict[str, list[Row]]()
        for system in args.systems:
            seen = {text: passage_for(system, passage) for text, passage in passages.items()}
            results[system] = [
                measure(row, steps, search, None if system == "ours_no_reader" else read, seen)
                for row, steps in zip(rows, steps_for(system, rows, args), strict=True)
                if steps is not None
            ]
            line = {"retriever": name, "steps": system}
            line |= cells(system, results[system], results.get("alone", []))
            if not has_header:
                print("|", " | ".join(line), "|\n" + "|---" * len(line) + "|")
                has_header = True
            print("|", " | ".join(line.values()), "|", flush=True)


if __name__ == "__main__":
    main()
