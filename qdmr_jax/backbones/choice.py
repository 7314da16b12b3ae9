"""The backbone that a configuration names, with its sizes and its tokenizer."""

from collections.abc import Iterable

from ml_collections import ConfigDict
from tokenizers import Tokenizer

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.bert import BertConfig
from qdmr_jax.backbones.bert_checkpoint import BertCheckpoint
from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.backbones.tokenizer import (
    TOKENIZER,
    learn_tokenizer,
    learn_word_pieces,
    read_tokenizer,
)

_TESTED_REVISIONS = {
    "facebook/bart-base": "aadd2ab0ae0c8268c7c9693540e9904811f36177",
    "facebook/bart-large-cnn": "37f520fa929c961707657b28798b30c003dd100b",
    "google-bert/bert-base-uncased": "86b5e0934494bd15c9632b12f734a8a67f723594",
    "sentence-transformers/all-MiniLM-L6-v2": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
}
_SMALL_WIDTH = 64


def choose_backbone(
    options: ConfigDict, texts: Iterable[str]
) -> tuple[Backbone | None, BartConfig, Tokenizer]:
    """With no backbone named, a small BART that will start from random weights."""
    if options.backbone is None:
        tokenizer = learn_tokenizer(texts)
        small = BartConfig(
            vocab_size=tokenizer.get_vocab_size(),
            d_model=_SMALL_WIDTH,
            encoder_layers=1,
            decoder_layers=2,
            encoder_attention_heads=4,
            decoder_attention_heads=4,
            encoder_ffn_dim=2 * _SMALL_WIDTH,
            decoder_ffn_dim=2 * _SMALL_WIDTH,
            max_position_embeddings=256,
        )
        return None, small, tokenizer
    revision = options.revision or _TESTED_REVISIONS.get(options.backbone)
    backbone = Backbone(options.backbone, revision).pinned()
    sizes = backbone.config()
    return backbone, sizes, read_tokenizer(backbone.file(TOKENIZER), sizes.vocab_size)


def choose_bert(
    options: ConfigDict, texts: Iterable[str]
) -> tuple[BertCheckpoint | None, BertConfig, Tokenizer]:
    """With no backbone named, a small BERT that will start from random weights."""
    if options.backbone is None:
        tokenizer = learn_word_pieces(texts)
        small = BertConfig(tokenizer.get_vocab_size(), _SMALL_WIDTH, 1, 4, 2 * _SMALL_WIDTH)
        return None, small, tokenizer
    revision = options.revision or _TESTED_REVISIONS.get(options.backbone)
    backbone = BertCheckpoint(options.backbone, revision).pinned()
    sizes = backbone.config()
    return backbone, sizes, read_tokenizer(backbone.file(TOKENIZER), sizes.vocab_size)
