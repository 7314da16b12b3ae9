"""What the adapters share: the parser, and the prompt for a language model that reads."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol, runtime_checkable

from qdmr_jax.answering.answers import Answer
from qdmr_jax.errors import InputError
from qdmr_jax.outputs import Decomposition


@runtime_checkable
class Parses(Protocol):
    def parse(self, question: str, /) -> Decomposition: ...


def default_parser() -> Parses:
    from qdmr_jax.parser import Parser  # loads JAX, which a parser of the user's may not need

    return Parser.load(level="high")


def steps_of(parser: Parses, question: str) -> list[str]:
    """No steps if the question is refused: it can still be searched for whole."""
    try:
        return [step.text for step in parser.parse(question).steps]
    except InputError:
        return []


def reading_prompt(question: str, passages: Iterable[str]) -> str:
    # The answer goes into the next question, so a sentence will not do.
    return (
        "\n\n".join(passages)
        + "\n\nAnswer from the passages above with only a name, date, number, yes or no, in as few "
        "words as you can. If there are several answers, put each on its own line. If the passages "
        f"do not say, write UNKNOWN.\n\nQuestion: {question}\nAnswer:"
    )


def read_reply(reply: str) -> Answer:
    lines = [line.strip().removeprefix("- ").removeprefix("* ") for line in reply.splitlines()]
    lines = [line for line in lines if line and line.strip(".").upper() != "UNKNOWN"]
    return lines if len(lines) > 1 else "".join(lines)


def awaitable(reader: Callable[..., Any] | None) -> Callable[..., Awaitable[Answer]] | None:
    """The reader as a coroutine. A plain function runs on a thread, so as not to block the loop."""
    if reader is None:
        return None

    async def read(*arguments: Any) -> Answer:
        reply = await asyncio.to_thread(reader, *arguments)
        return await reply if inspect.isawaitable(reply) else reply

    return read
