import asyncio

import parses
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from parses import ALIEN, CHAIN, CONTEST, JAWS, SCOTT, SPIELBERG, FakeParser

from qdmr_jax import Parser
from qdmr_jax.integrations.langchain import DecomposingRetriever

STORE = {text: Document(text, metadata={"source": "notes"}) for text in parses.PASSAGES}


class Keywords(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [STORE[text] for text in parses.search(query)]


def read(question, documents):
    return parses.read(question, [document.page_content for document in documents])


def make(**options):
    return DecomposingRetriever(retriever=Keywords(), parser=FakeParser(), **options)


@pytest.fixture(params=["invoke", "ainvoke"])
def find(request):
    def texts(retriever, question, **config):
        found = getattr(retriever, request.param)(question, config)
        return [d.page_content for d in (found if isinstance(found, list) else asyncio.run(found))]

    return texts


def test_it_finds_what_the_whole_question_does_not(find):
    assert SCOTT not in parses.search(CONTEST)
    assert set(find(make(reader=read, k=4), CONTEST)) == {JAWS, ALIEN, SPIELBERG, SCOTT}


def test_a_language_model_can_read(find):
    assert SPIELBERG in find(make(llm=FakeListChatModel(responses=["Steven Spielberg\n"])), CHAIN)
    assert SCOTT in find(make(llm=FakeListChatModel(responses=["Ridley Scott"])), CHAIN)
    assert SCOTT not in find(make(llm=FakeListChatModel(responses=["Unknown."])), CHAIN)


def test_with_no_reader_or_no_parse_it_still_searches(find):
    assert find(make(), CHAIN)[:2] == [JAWS, SPIELBERG]
    assert find(make(reader=read), "Alien") == [ALIEN, SCOTT, JAWS]


def test_a_title_in_the_metadata_is_used(find):
    hits = [Document("a lorry"), Document("a shark", metadata={"title": "Jaws"})]
    retriever = DecomposingRetriever(retriever=RunnableLambda(lambda _: hits), parser=FakeParser())
    assert find(retriever, "Who made Jaws?") == ["a shark", "a lorry"]


def test_a_coroutine_can_read():
    async def reader(question, documents):
        return read(question, documents)

    assert SPIELBERG in [d.page_content for d in asyncio.run(make(reader=reader).ainvoke(CHAIN))]


def test_documents_say_what_found_them_and_the_store_is_untouched():
    found = {document.page_content: document for document in make(reader=read).invoke(CHAIN)}
    asked = ["Where was Steven Spielberg born?"]
    assert found[SPIELBERG].metadata == {"source": "notes", "sub_questions": asked}
    assert STORE[SPIELBERG].metadata == {"source": "notes"}


def test_callbacks_see_each_search(find):
    searched = []

    class Handler(BaseCallbackHandler):
        def on_retriever_start(self, serialized, query, *, parent_run_id, **_):
            searched.append(parent_run_id is not None)

    find(make(reader=read), CHAIN, callbacks=[Handler()])
    assert searched == [False, True, True, True]


def test_the_default_parser_is_the_high_level_one(monkeypatch):
    monkeypatch.setattr(Parser, "load", lambda level: {"high": FakeParser()}[level])
    assert isinstance(DecomposingRetriever(retriever=Keywords()).parser, FakeParser)


@pytest.mark.parametrize(
    "options",
    [{"k": 0}, {"raeder": read}, {"reader": read, "llm": FakeListChatModel(responses=[])}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make(**options)
