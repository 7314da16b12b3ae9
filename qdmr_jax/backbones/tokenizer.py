"""A backbone's tokenizer."""

import collections
from collections.abc import Iterable
from pathlib import Path

from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from qdmr_jax.errors import InputError
from qdmr_jax.io.damage import damaged

TOKENIZER = "tokenizer.json"


def read_tokenizer(path: Path, embedding_rows: int | None = None) -> Tokenizer:
    """Without any padding or truncation that it was saved with, since words are encoded singly."""
    try:
        tokenizer = Tokenizer.from_buffer(path.read_bytes())
    except (ValueError, FileNotFoundError) as error:
        raise damaged(path, error) from error
    if embedding_rows is not None:
        # No text becomes a special token, and facebook/bart-large-cnn has no row for <mask>.
        added = tokenizer.get_added_tokens_decoder()
        spare = sum(token.special and index >= embedding_rows for index, token in added.items())
        if (size := tokenizer.get_vocab_size() - spare) > embedding_rows:
            raise InputError(
                f"{path} has {size} tokens, but the model has embeddings for {embedding_rows}; "
                "restore the model's own tokenizer"
            )
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def learn_tokenizer(texts: Iterable[str], size: int = 512) -> Tokenizer:
    """A byte-level BPE like BART's, learnt from these texts."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator((" " + text for text in texts), trainer)
    return tokenizer


def learn_word_pieces(texts: Iterable[str], size: int = 512) -> Tokenizer:
    """An uncased WordPiece like BERT's: these texts' letters, and then their commonest words.

    The library's own trainer breaks ties at random, so a run could not be repeated with it.
    """
    normalizer, splitter = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    split = (splitter.pre_tokenize_str(normalizer.normalize_str(text)) for text in texts)
    counts = collections.Counter(word for words in split for word, _ in words)
    letters = sorted({*"".join(counts), *"0123456789#;"})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces += [*letters, *(f"##{letter}" for letter in letters)]
    words = [word for word, _ in counts.most_common() if len(word) > 1]
    pieces += words[: max(size - len(pieces), 0)]
    tokenizer = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)}))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, splitter
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.decoder = decoders.WordPiece()
    tokenizer.add_special_tokens(pieces[:5])
    return tokenizer
