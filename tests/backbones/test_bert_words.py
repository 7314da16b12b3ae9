import jax
import numpy as np
import pytest

from qdmr_jax import InputError
from qdmr_jax.backbones.bert import Bert, BertConfig
from qdmr_jax.backbones.bert_words import word_pieces, word_states
from qdmr_jax.backbones.tokenizer import learn_word_pieces
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.models.bert_family import BertArchitecture

TOKENIZER = learn_word_pieces(["red cubes [ sep ]"])


def test_a_words_vector_is_the_mean_of_its_pieces_whatever_shares_its_row():
    bert = Bert(BertArchitecture(bert=BertConfig(TOKENIZER.get_vocab_size(), 8, 1, 2, 8)))
    questions = [["Red", "curbs"], ["used", "\u200b", "cubes"]]
    encoded = [
        word_pieces(TOKENIZER, words, 16) | {"words": [0] * len(words)} for words in questions
    ]
    batch = {name: pack_sequences([[one[name] for one in encoded]], 20) for name in encoded[0]}
    params = jax.jit(bert.init)(jax.random.key(0), batch["pieces"])
    (found,) = jax.jit(lambda: word_states(bert.bind(params), batch))()
    expected, apply = [], jax.jit(bert.apply)
    for words, one in zip(questions, encoded, strict=True):
        states = list(np.array(apply(params, pack_sequences([[one["pieces"]]], 20)))[0, 1:])
        for word in words:
            own = [states.pop(0) for _ in TOKENIZER.encode(word, add_special_tokens=False).ids]
            expected.append(np.mean(own, axis=0) if own else np.zeros(8))
    np.testing.assert_allclose(found, np.pad(expected, ((0, 15), (0, 0))), atol=1e-5)


def test_a_special_token_is_text_and_a_long_question_is_refused():
    pieces = word_pieces(TOKENIZER, ["[SEP]"], 5)["pieces"]
    assert list(map(TOKENIZER.id_to_token, pieces)) == ["[CLS]", "[", "sep", "]", "[SEP]"]
    with pytest.raises(InputError, match="5 tokens and the limit is 4"):
        word_pieces(TOKENIZER, ["[SEP]"], 4)
