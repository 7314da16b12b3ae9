import json

import flax.linen as nn
import numpy as np
import pytest

from qdmr_jax.backbones.bart import Bart
from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import variables
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.family import read_tokenizer
from qdmr_jax.models.transition.symbols import Codec

pytestmark = pytest.mark.heavy

PAIRS = [
    ("What color is the smallest, shiny object?", "return objects ;return #1 that are shiny"),
    ("Où est né Dvořák?", "return Dvořák ;return birthplace of #1 ;return #2"),
]


def logits_of(bart, source, target):
    states = bart.decode(bart.embed(target.ids), target, bart.encode(source), source)
    return states @ bart.embedding.T


def largest_difference(backbone, reference, pairs):
    """Ours reads all the pairs packed in one padded row; PyTorch reads each alone."""
    import torch

    sources, targets = zip(*pairs, strict=True)
    params = variables(dict(backbone.weights()))["params"]["bart"]
    run = nn.apply(logits_of, Bart(ModelConfig(backbone.config())))
    ours = run({"params": params}, pack_sequences([sources], 40), pack_sequences([targets], 48))
    with torch.no_grad():
        theirs = torch.cat(
            [
                reference(torch.tensor([source]), decoder_input_ids=torch.tensor([target])).logits[
                    0
                ]
                for source, target in pairs
            ]
        )
    return np.abs(ours[0, : len(theirs)] - theirs.numpy()).max()


def test_logits_match_pytorch_on_the_real_weights(bart_base):
    pytest.importorskip("torch")
    import transformers

    where = {"pretrained_model_name_or_path": bart_base.name, "revision": bart_base.revision}
    tokenizer = transformers.AutoTokenizer.from_pretrained(**where)
    reference = transformers.BartForConditionalGeneration.from_pretrained(**where).eval()
    codec = Codec(read_tokenizer(bart_base.file("tokenizer.json")))
    pairs = [(codec.encode_question(q), [2, *tokenizer(text).input_ids]) for q, text in PAIRS]
    assert [ids for ids, _ in pairs] == [tokenizer(" " + q).input_ids for q, _ in PAIRS]
    difference = largest_difference(bart_base, reference, pairs)
    print(f"largest difference in the logits: {difference:.1e}")
    assert difference < 1e-3


@pytest.mark.usefixtures("each_backend")
def test_sizes_come_from_the_checkpoint(tmp_path):
    torch = pytest.importorskip("torch")
    import transformers

    torch.manual_seed(0)
    sizes = {"encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 8, "decoder_ffn_dim": 20}
    heads = {"encoder_attention_heads": 2, "decoder_attention_heads": 3}
    config = transformers.BartConfig(
        vocab_size=30, d_model=12, scale_embedding=True, init_std=0.3, **sizes, **heads
    )
    reference = transformers.BartForConditionalGeneration(config).eval()
    reference.save_pretrained(tmp_path)
    pairs = [([0, 5, 6, 2], [2, 0, 7]), ([0, 9, 2], [2, 0, 8, 9, 4])]
    assert largest_difference(Backbone(str(tmp_path)), reference, pairs) < 1e-4


def test_a_folder_that_is_not_a_bart_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"lacks config\.json"):
        Backbone(str(tmp_path)).config()
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "t5"}))
    with pytest.raises(InputError, match="not a BART"):
        Backbone(str(tmp_path)).config()
