"""The backbone that a configuration names, with its sizes and its tokenizer."""

from collections.abc import Sequence

from ml_collections import ConfigDict
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.models.base import TOKENIZER
from qdmr_jax.models.transition.config import BartConfig
from qdmr_jax.models.transition.family import read_tokenizer
from qdmr_jax.tasks.qdmr.example import Example

_TESTED_REVISIONS = {"facebook/bart-base": "aadd2ab0ae0c8268c7c9693540e9904811f36177"}
_SMALL_WIDTH = 64


def learn_tokenizer(examples: Sequence[Example], size: int = 512) -> Tokenizer:
    """A byte-level BPE like BART's, learnt from the training examples."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=["<s>", "<pad>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    texts = (" ".join(["", example.question, *example.graph.steps]) for example in examples)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def choose_backbone(
    options: ConfigDict, examples: Sequence[Example]
) -> tuple[Backbone | None, BartConfig, Tokenizer]:
    """With no backbone named, a small BART that will start from random weights."""
    if options.backbone is None:
        tokenizer = learn_tokenizer(examples)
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
    return backbone, backbone.config(), read_tokenizer(backbone.file(TOKENIZER))
