import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qdmr_jax.backbones.tokenizer import learn_tokenizer
from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.transition.family import read_tokenizer
from qdmr_jax.models.transition.symbols import Codec
from qdmr_jax.models.transition.vocabulary import UNREACHABLE, WORD_START, Vocabulary
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.lexicon import question_words

CODEC = Codec(learn_tokenizer(["cubes cubes"]))


@pytest.mark.parametrize(("level", "well_formed"), [("QDMR", 7756), ("QDMR-high-level", 3129)])
def test_every_well_formed_dev_gold_survives_the_round_trip(
    shared_data, bart_base, level, well_formed
):
    codec, count = Codec(read_tokenizer(bart_base.file("tokenizer.json"))), 0
    for row in read_rows(shared_data / "break" / level / "dev.csv", ["decomposition"]):
        try:
            graph = Graph.from_text(row.decomposition)
        except InputError:
            continue
        text = str(codec.decode_graph(codec.encode_graph(graph)))
        assert text == re.sub(r" ?; ?", " ;", " ".join(row.decomposition.split()))
        count += 1
    assert count == well_formed


@pytest.mark.parametrize("step", ["#1, #1's", "</s> <pad>", "Dvořák 東京 🙂", "# 1", "a .  b n't"])
def test_odd_steps_survive_the_round_trip(step):
    graph = Graph.from_text(f"cubes ;{step}")
    assert CODEC.decode_graph(CODEC.encode_graph(graph)) == graph


def test_a_typed_special_token_is_text():
    assert CODEC.encode_question("a </s> b").count(CODEC.tokenizer.token_to_id("</s>")) == 1


def words_of(trie):
    for node in trie.ends_word.nonzero()[0]:
        tokens = []
        while node >= 0:
            tokens, node = [trie.token[node], *tokens], trie.parent[node]
        if node == WORD_START:
            yield CODEC.tokenizer.decode(tokens)


@settings(max_examples=60)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("#1; s'"), max_size=24))
def test_the_trie_spells_the_allowed_words_and_each_is_a_valid_step(question):
    trie = Vocabulary(CODEC, ["of"]).trie(question)
    words = set(words_of(trie))
    assert words == {" " + word for word in question_words(question) | {"of"}}
    assert all(Graph((word.strip(),)) for word in words)
    assert sorted(trie.token[trie.in_softmax]) == sorted(set(trie.token))


def test_a_given_graphs_words_join_the_vocabulary_and_are_counted():
    vocabulary, graph = Vocabulary(CODEC, ["of"]), Graph(("hue of cube",))
    assert vocabulary.unknown_words("cubes", graph) == {" hue"}
    assert " hue" in words_of(vocabulary.trie("cubes", graph))
    assert " hue" not in words_of(vocabulary.trie("cubes"))


def test_the_full_vocabulary_cannot_write_syntax():
    trie = Vocabulary(CODEC, None).trie("cubes")
    banned = set(trie.token[trie.parent == UNREACHABLE])
    assert {*CODEC.tokens(";#\n"), CODEC.tokenizer.token_to_id("</s>")} <= banned
    assert not banned & set(CODEC.tokens(" cubes é"))
