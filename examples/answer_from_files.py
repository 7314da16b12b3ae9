"""Answers a complex question from a folder of text files, and shows its steps and sources.

    pip install torch
    python examples/answer_from_files.py examples/films "Where was the director of Jaws born?"

SQLite finds the paragraphs and a small model reads them. Put your own in their place.
"""

import argparse
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path

from qdmr_jax import InputError, Parser, StepError

READER = "distilbert/distilbert-base-cased-distilled-squad"


def index(folder: Path) -> sqlite3.Connection:
    """A full-text index of the paragraphs in the folder's .txt and .md files."""
    database = sqlite3.connect(":memory:")
    database.execute(
        "CREATE VIRTUAL TABLE paragraphs USING fts5(file UNINDEXED, text, tokenize=porter)"
    )
    for path in sorted([*folder.rglob("*.txt"), *folder.rglob("*.md")]):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8; save it in that encoding") from None
        rows = [
            (str(path), " ".join(part.split()))
            for part in re.split(r"\n\s*\n", text)
            if part.strip()
        ]
        database.executemany("INSERT INTO paragraphs VALUES (?, ?)", rows)
    if not database.execute("SELECT 1 FROM paragraphs").fetchone():
        raise InputError(f"there is no text in {folder}; give a folder of .txt or .md files")
    return database


def search(database: sqlite3.Connection, question: str) -> tuple[str, str] | None:
    """The file and the text of the paragraph that BM25 ranks first."""
    words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question)) or '""'
    query = "SELECT file, text FROM paragraphs WHERE paragraphs MATCH ? ORDER BY rank LIMIT 1"
    return database.execute(query, [words]).fetchone()


def load_reader() -> Callable[[str, str], str]:
    import torch
    from transformers import AutoModelForQuestionAnswering, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(READER)
    model = AutoModelForQuestionAnswering.from_pretrained(READER)

    @torch.inference_mode()
    def read(question: str, paragraph: str) -> str:
        inputs = tokenizer(question, paragraph, truncation=True, return_tensors="pt")
        outputs = model(input_ids=inputs["input_ids"])
        inside = [at for at, part in enumerate(inputs.sequence_ids()) if part == 1]
        first = max(inside, key=lambda at: outputs.start_logits[0, at])
        last = max(inside[inside.index(first) :][:15], key=lambda at: outputs.end_logits[0, at])
        return paragraph[inputs.token_to_chars(first).start : inputs.token_to_chars(last).end]

    return read


def answer_from_files(folder: Path, question: str) -> None:
    database = index(folder)
    result, read = Parser.load(level="high").parse(question), load_reader()
    sources: dict[str, str] = {}

    def answer(sub_question: str) -> str:
        if not (found := search(database, sub_question)):
            return ""
        sources[sub_question], paragraph = found
        return read(sub_question, paragraph)

    # An SQLite connection must stay on the thread that opened it.
    answers = result.run(answer, max_concurrency=1)
    for step in answers.steps:
        files = ", ".join(sources[asked] for asked, _ in step.calls) or "worked out"
        print(f"{step.number}. {step.question} -> {step.answer} ({files})")
    print(f"Answer: {answers.final}")


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flags.add_argument("folder", type=Path)
    flags.add_argument("question")
    args = flags.parse_args()
    try:
        answer_from_files(args.folder, args.question)
    except InputError as error:
        flags.exit(2, f"{error}\n")
    except StepError as error:
        flags.exit(1, f"{error.answers}\nNo answer: {error}\n".lstrip("\n"))


if __name__ == "__main__":
    main()
