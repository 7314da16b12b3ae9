"""A LlamaIndex query engine that answers a question step by step."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

try:
    from llama_index.core import Settings
    from llama_index.core.base.base_query_engine import BaseQueryEngine
    from llama_index.core.base.base_retriever import BaseRetriever
    from llama_index.core.base.response.schema import Response
    from llama_index.core.callbacks import CallbackManager
    from llama_index.core.llms import LLM
    from llama_index.core.schema import MetadataMode, NodeWithScore, QueryBundle
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'{error}; install it with: pip install "qdmr-jax[llama-index]"', name=error.name
    ) from error

from qdmr_jax.answering.answers import Answer, as_text
from qdmr_jax.answering.names import Passage
from qdmr_jax.answering.retrieval import Findings, Retrieval
from qdmr_jax.answering.running import check_limits
from qdmr_jax.errors import InputError
from qdmr_jax.integrations import shared


class DecomposingQueryEngine(BaseQueryEngine):
    """Searches `retriever` for the question and for each of its steps, and answers from the hits.

    A step is answered by `reader(question, nodes)`, which may be a coroutine, or else by `llm`,
    or else by `Settings.llm`. A response's `source_nodes` are the fused hits. Its `metadata` has
    the steps' `answers`, and the `hits` of each search.
    """

    def __init__(
        self,
        retriever: BaseRetriever,
        *,
        reader: Callable[[str, Sequence[NodeWithScore]], Any] | None = None,
        llm: LLM | None = None,
        parser: shared.Parses | None = None,
        k: int = 5,
        max_concurrency: int = 4,
        max_fan_out: int = 16,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager or Settings.callback_manager)
        if reader and llm:
            raise InputError("reader and llm do the same work; give one of them")
        self._limits = {"k": k, "max_concurrency": max_concurrency, "max_fan_out": max_fan_out}
        check_limits(**self._limits)
        self._retriever, self._reader = retriever, reader
        self._llm: Any = None if reader else llm or Settings.llm
        self._parser = parser or shared.default_parser()

    def retrieve(self, query_bundle: QueryBundle | str) -> list[NodeWithScore]:
        """The fused hits alone. It reads only the answers that a later search needs."""
        return _nodes(self._run(str(query_bundle), wants_answer=False))

    def _query(self, query_bundle: QueryBundle) -> Response:
        return _response(self._run(query_bundle.query_str, wants_answer=True))

    async def _aquery(self, query_bundle: QueryBundle) -> Response:
        question = query_bundle.query_str
        steps = await asyncio.to_thread(shared.steps_of, self._parser, question)
        retrieval = self._retrieval(question, steps, wants_answer=True)
        read = shared.awaitable(self._reader) or self._aread_with_llm
        return _response(await retrieval.arun(self._retriever.aretrieve, read))

    def _run(self, question: str, wants_answer: bool) -> Findings[NodeWithScore]:
        steps = shared.steps_of(self._parser, question)
        retrieval = self._retrieval(question, steps, wants_answer)
        return retrieval.run(self._retriever.retrieve, self._reader or self._read_with_llm)

    def _retrieval(
        self, question: str, steps: Sequence[str], wants_answer: bool
    ) -> Retrieval[NodeWithScore]:
        return Retrieval(
            question, steps, key=_key, passage=_passage, wants_answer=wants_answer, **self._limits
        )

    def _read_with_llm(self, question: str, nodes: Sequence[NodeWithScore]) -> Answer:
        return shared.read_reply(self._llm.complete(_prompt(question, nodes)).text)

    async def _aread_with_llm(self, question: str, nodes: Sequence[NodeWithScore]) -> Answer:
        return shared.read_reply((await self._llm.acomplete(_prompt(question, nodes))).text)

    def _get_prompt_modules(self) -> dict[str, Any]:
        return {}


def _prompt(question: str, nodes: Sequence[NodeWithScore]) -> str:
    return shared.reading_prompt(question, (node.get_content(MetadataMode.LLM) for node in nodes))


def _key(node: NodeWithScore) -> str:
    return node.node_id


def _passage(node: NodeWithScore) -> Passage:
    return Passage.of(node.get_content(), node.metadata)


def _nodes(findings: Findings[NodeWithScore]) -> list[NodeWithScore]:
    # Scores from different searches cannot be compared, and sorting by them would undo the fusion.
    ranked = enumerate(findings.passages, start=1)
    return [NodeWithScore(node=hit.node, score=1 / rank) for rank, hit in ranked]


def _response(findings: Findings[NodeWithScore]) -> Response:
    final = findings.answers.final if findings.answers else None
    return Response(
        response=as_text(final) if final else None,
        source_nodes=_nodes(findings),
        metadata={"answers": findings.answers, "hits": findings.hits},
    )
