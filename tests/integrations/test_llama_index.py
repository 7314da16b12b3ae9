import asyncio

import parses
import pytest
from llama_index.core.base.llms.types import CompletionResponse
from llama_index.core.llms import MockLLM
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.tools import QueryEngineTool
from parses import ALIEN, CHAIN, CONTEST, JAWS, SCOTT, SPIELBERG, FakeParser

from qdmr_jax.integrations.llama_index import DecomposingQueryEngine

STORE = {text: TextNode(text=text) for text in parses.PASSAGES}


class Keywords(BaseRetriever):
    def _retrieve(self, query_bundle):
        texts = parses.search(query_bundle.query_str)
        return [NodeWithScore(node=STORE[text], score=7.0) for text in texts]


class Scripted(MockLLM):
    def complete(self, prompt, formatted=False, **_):
        passages, question = prompt.removesuffix("\nAnswer:").split("Question: ")
        return CompletionResponse(text=parses.read(question, [passages]) or "UNKNOWN")


def read(question, nodes):
    return parses.read(question, [node.text for node in nodes])


def make(**options):
    return DecomposingQueryEngine(Keywords(), parser=FakeParser(), **options)


@pytest.fixture(params=["query", "aquery"])
def ask(request):
    if request.param == "query":
        return lambda engine, question: engine.query(question)
    return lambda engine, question: asyncio.run(engine.aquery(question))


def test_it_answers_with_steps_and_sources(ask):
    response = ask(make(reader=read, k=4), CONTEST)
    assert str(response) == "Alien"
    assert {node.text for node in response.source_nodes} == {JAWS, ALIEN, SPIELBERG, SCOTT}
    assert [node.score for node in response.source_nodes] == [1, 1 / 2, 1 / 3, 1 / 4]
    assert response.metadata["answers"].steps[3].question == "When was Ridley Scott born?"
    assert response.metadata["hits"]["When was Ridley Scott born?"][0].text == SCOTT


def test_a_language_model_can_read(ask):
    assert str(ask(make(llm=Scripted()), CHAIN)) == "Cincinnati"


def test_a_refused_question_is_answered_whole(ask):
    assert str(ask(make(reader=read), "Who is the director of Alien?")) == "Ridley Scott"


def test_with_no_answer_there_are_still_sources(ask):
    response = ask(make(reader=lambda *_: ""), CHAIN)
    assert response.response is None
    assert response.source_nodes[0].text == JAWS


def test_it_retrieves_and_serves_as_a_tool():
    engine = make(reader=read)
    assert SPIELBERG in [node.text for node in engine.retrieve(QueryBundle(CHAIN))]
    assert QueryEngineTool.from_defaults(engine).call(CHAIN).content == "Cincinnati"
