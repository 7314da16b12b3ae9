import pytest

from qdmr_jax.backbones.tokenizer import learn_word_pieces
from qdmr_jax.errors import InputError
from qdmr_jax.models.small_transition.symbols import PieceCodec
from qdmr_jax.models.transition.vocabulary import WORD_START, Vocabulary
from qdmr_jax.tasks.qdmr.graph import Graph


@pytest.fixture(scope="module")
def codec():
    letters = "the quick brown fox jumps over a lazy dog of who is us"
    return PieceCodec(learn_word_pieces([letters, ". , - ' ? : _ % + ( )"]))


def there_and_back(codec, question, step):
    graph = Graph(("first", step))
    return codec.for_question(question).decode_graph(codec.encode_graph(graph)).steps[1]


@pytest.mark.parametrize(
    ("question", "step"),
    [
        ("Where was Antonín Dvořák born?", "Antonín Dvořák"),
        ("Who wrote Star Wars: A New Hope?", "writer of Star Wars: A New Hope"),
        ("Is the U.S. in NATO?", "if #1 is the U.S."),
        ("Who owns the US firm McDonald's?", "US firm McDonald 's"),
        ("Which is over 1,500.25 or 12% in C++?", "#1 over 1,500.25 or 12 % in C++"),
        ("Who sang Oh Billy, Behave?", "who sang Oh Billy , Behave"),
        ("Who directed Lord Of The Rings?", "the director of Lord Of The Rings"),
        ("Who are the Beatles?", "Beatle"),
        ("Is 🦆 or 🐘 older than 北京?", "🐘 older than 北京"),
        ("Who drew the Computer Geek #1?", "Computer Geek # 1 of #1"),
        ("What is [MASK] in eBay?", "[MASK] in eBay"),
    ],
)
def test_copied_words_get_their_spelling_back(codec, question, step):
    assert there_and_back(codec, question, step) == step


def test_extra_words_are_written_as_they_were_given(codec):
    knowing = codec.with_words(["Rate", "rate"]).with_words(["order_Date", "SKU"])
    step = "order_Date , SKU and rate of #1"
    assert there_and_back(knowing, "Who is it?", step) == step
    assert there_and_back(codec, "Who is it?", "order_Date") == "order _ date"


def test_a_sequence_of_tokens_has_one_way_through_the_trie(codec):
    trie = Vocabulary(codec, ["the"]).trie("Is the U.S. a well-known U?")
    assert [codec.starts_word(token) for token in trie.token] == list(trie.parent == WORD_START)


def test_a_step_that_the_tokenizer_drops_whole_is_refused(codec):
    with pytest.raises(InputError, match="nothing that can be read"):
        codec.encode_graph(Graph(("\u200b",)))
