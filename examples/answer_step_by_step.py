"""Answers a complex question one simple step at a time, as a retrieval pipeline would.

    python examples/answer_step_by_step.py ["Who is the owner of the red boat?"] [--model DIR]

Put your own retriever, database or language model in the place of `look_up`.
"""

import argparse
import re
from collections.abc import Callable, Iterator

from qdmr_jax import Decomposition, Parser

BOATS = {
    "Gull": {"color": "white", "port": "Oslo", "owner": "the Oslo ferry line"},
    "Tern": {"color": "red", "port": "Lima", "owner": "the harbour school"},
    "Petrel": {"color": "white", "port": "Lima", "owner": "the coast guard"},
}


def look_up(query: str) -> str:
    """A toy source, which answers simple queries about BOATS by their keywords."""
    words = set(re.findall(r"\w+", query))
    names = [name for name in BOATS if name in words or words & {"boat", "boats"}]
    for field in ("color", "port"):
        if values := words & {boat[field] for boat in BOATS.values()}:
            names = [name for name in names if BOATS[name][field] in values]
    if "number" in words:
        return str(len(names))
    for field in ("color", "port", "owner"):
        if words & {field, field + "s"}:
            names = [BOATS[name][field] for name in names]
            break
    return ", ".join(names) or "nothing"


def answer_steps(
    decomposition: Decomposition, answer: Callable[[str], str]
) -> Iterator[tuple[str, str]]:
    """Each step, with every #n replaced by the answer to step n, and its own answer."""
    answers: list[str] = []
    for step in decomposition.steps:
        # One pass, so that "#1" does not match in "#12", nor anything within an answer.
        query = re.sub(r"#([0-9]+)", lambda match: answers[int(match[1]) - 1], step.text)
        answers.append(answer(query))
        yield query, answers[-1]


def main() -> None:
    flags = argparse.ArgumentParser(description="Answer a question about three boats.")
    flags.add_argument("question", nargs="?", default="Who is the owner of the red boat?")
    flags.add_argument("--model", metavar="DIR", help="a model folder or a workdir")
    args = flags.parse_args()

    decomposition = Parser.load(args.model).parse(args.question)
    print(decomposition.pretty(), end="\n\n")
    for number, (query, answer) in enumerate(answer_steps(decomposition, look_up), start=1):
        print(f"#{number} = {query} -> {answer}")


if __name__ == "__main__":
    main()
