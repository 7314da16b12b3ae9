"""A LangChain retriever that searches for each step of a question."""

import asyncio
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

try:
    from langchain_core.callbacks import (
        AsyncCallbackManagerForRetrieverRun,
        CallbackManagerForRetrieverRun,
    )
    from langchain_core.documents import Document
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from pydantic import ConfigDict, Field, PositiveInt, model_validator
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{error}; install it with: pip install "qdmr-jax[langchain]"', name=error.name
    ) from error

from qdmr_jax.answering.answers import Answer
from qdmr_jax.answering.names import Passage
from qdmr_jax.answering.retrieval import Findings, Retrieval
from qdmr_jax.integrations import shared


class DecomposingRetriever(BaseRetriever):
    """Searches `retriever` for the question and for each of its steps, and fuses the hits.

    An earlier step's answer is read by `reader(question, documents)`, which may be a coroutine, or
    by a language model as `llm`. With neither, names in the step's best document stand in for it.
    Each document's `metadata["sub_questions"]` lists the searches that found it.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    retriever: Runnable[str, list[Document]]
    reader: Callable[[str, Sequence[Document]], Any] | None = None
    llm: Runnable[Any, Any] | None = None
    parser: shared.Parses = Field(default_factory=shared.default_parser)
    k: PositiveInt = 5
    max_concurrency: PositiveInt = 4
    max_fan_out: PositiveInt = 16

    @model_validator(mode="after")
    def _has_one_reader(self) -> Self:
        if self.reader and self.llm:
            raise ValueError("reader and llm do the same work; give one of them")
        return self

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        config: RunnableConfig = {"callbacks": run_manager.get_child()}

        def read_with_llm(question: str, documents: Sequence[Document]) -> Answer:
            return self._chain().invoke((question, documents), config)

        retrieval = self._retrieval(query, shared.steps_of(self.parser, query))
        search = functools.partial(self.retriever.invoke, config=config)
        return _documents(retrieval.run(search, read_with_llm if self.llm else self.reader))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun
    ) -> list[Document]:
        config: RunnableConfig = {"callbacks": run_manager.get_child()}

        async def read_with_llm(question: str, documents: Sequence[Document]) -> Answer:
            return await self._chain().ainvoke((question, documents), config)

        steps = await asyncio.to_thread(shared.steps_of, self.parser, query)
        search = functools.partial(self.retriever.ainvoke, config=config)
        read = read_with_llm if self.llm else shared.awaitable(self.reader)
        return _documents(await self._retrieval(query, steps).arun(search, read))

    def _chain(self) -> Runnable[tuple[str, Sequence[Document]], Answer]:
        assert self.llm
        return RunnableLambda(_prompt) | self.llm | StrOutputParser() | shared.read_reply

    def _retrieval(self, question: str, steps: Sequence[str]) -> Retrieval[Document]:
        return Retrieval(
            question,
            steps,
            key=_key,
            passage=lambda document: Passage.of(document.page_content, document.metadata),
            k=self.k,
            wants_answer=False,
            max_concurrency=self.max_concurrency,
            max_fan_out=self.max_fan_out,
        )


def _prompt(inputs: tuple[str, Sequence[Document]]) -> str:
    question, documents = inputs
    return shared.reading_prompt(question, (document.page_content for document in documents))


def _key(document: Document) -> Hashable:
    # Metadata may hold a score that differs between searches, and chunks may share an id.
    return document.page_content


def _documents(findings: Findings[Document]) -> list[Document]:
    """Copies, since a store may hand out the objects that it keeps."""
    return [
        document.model_copy(
            update={"metadata": document.metadata | {"sub_questions": questions}},
        )
        for document, questions in zip(findings.passages, findings.found_by, strict=True)
    ]
