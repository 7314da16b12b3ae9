import pytest

from qdmr_jax.backbones.tokenizer import learn_tokenizer, read_tokenizer
from qdmr_jax.errors import InputError
from qdmr_jax.models.transition.symbols import Codec

QUESTION = "Which goats are brown?"


def test_saved_padding_and_truncation_change_no_question(tmp_path):
    tokenizer = learn_tokenizer([QUESTION])
    questions = [QUESTION, "Xylophones?"]
    expected = list(map(Codec(tokenizer).encode_question, questions))
    tokenizer.enable_padding(length=32, pad_id=1)
    tokenizer.enable_truncation(2)
    tokenizer.save(str(path := tmp_path / "tokenizer.json"))
    found = list(map(Codec(read_tokenizer(path)).encode_question, questions))
    assert found == expected
    assert len(found[0]) == 7


def test_every_token_of_text_needs_an_embedding(tmp_path):
    tokenizer = learn_tokenizer([QUESTION])
    rows = tokenizer.get_vocab_size()
    tokenizer.add_special_tokens(["<mask>"])
    tokenizer.save(str(path := tmp_path / "tokenizer.json"))
    assert read_tokenizer(path, rows).token_to_id("<mask>") == rows
    with pytest.raises(InputError, match=f"has {rows} tokens, .* embeddings for {rows - 1}"):
        read_tokenizer(path, rows - 1)
