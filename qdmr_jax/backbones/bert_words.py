"""BERT over words: each is cut into pieces, and its vector is the mean of theirs."""

from collections.abc import Mapping, Sequence

import jax.numpy as jnp
from jaxtyping import Array, Float
from tokenizers import Tokenizer

from qdmr_jax.backbones.bert import Bert
from qdmr_jax.batching.packing import Packed
from qdmr_jax.errors import InputError
from qdmr_jax.layers.attention import same_owner
from qdmr_jax.layers.matmul import product


def word_pieces(tokenizer: Tokenizer, words: Sequence[str], limit: int) -> dict[str, list[int]]:
    """The pieces, between [CLS] and [SEP], and the word of each, from 1. Those two have 0."""
    tokenizer.encode_special_tokens = True  # a "[SEP]" in a question is text
    encoded = tokenizer.encode(list(words), is_pretokenized=True)
    # A word of invisible characters has no pieces, but it still takes a place.
    if (length := max(len(encoded), len(words) + 2)) > limit:
        raise InputError(f"the question has {length} tokens and the limit is {limit}; shorten it")
    owners = [0 if word is None else word + 1 for word in encoded.word_ids]
    return {"pieces": encoded.ids, "piece_words": owners}


def word_states(
    bert: Bert, batch: Mapping[str, Packed], train: bool = False
) -> Float[Array, "rows words width"]:
    """The batch has the sequences of `word_pieces`, and "words": any with an entry for each word.

    A row may hold one question or several. Padding gets a vector of zeros.
    """
    pieces, words = batch["pieces"], batch["words"]
    is_part = batch["piece_words"].ids[:, None, :] == words.position[:, :, None] + 1
    is_part &= same_owner(words, pieces)
    shares = is_part / jnp.maximum(is_part.sum(axis=-1, keepdims=True), 1)
    return product("rwp,rpd->rwd", shares, bert(pieces, train), "float32")
