import json
import types

import numpy as np
import pytest
from ml_collections import ConfigDict

from qdmr_jax.backbones.bert import Bert
from qdmr_jax.backbones.bert_checkpoint import BertCheckpoint
from qdmr_jax.backbones.choice import choose_bert
from qdmr_jax.backbones.tokenizer import learn_word_pieces
from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.errors import InputError
from qdmr_jax.layers.params import variables

pytestmark = pytest.mark.heavy

QUESTIONS = ["What color is the smallest, shiny object?", "Où est né Dvořák?"]


def largest_difference(backbone, reference, sequences):
    """Ours reads all the sequences packed in one padded row; PyTorch reads each alone."""
    import torch

    bert = backbone.config()
    settings = types.SimpleNamespace(
        bert=bert, width=bert.hidden_size, dtype="float32", lora_rank=0, dropout=0.0
    )
    params = variables(dict(backbone.weights()))["params"]["bert"]
    ours = Bert(settings).apply({"params": params}, pack_sequences([sequences], 32))
    with torch.no_grad():
        theirs = torch.cat([reference(torch.tensor([ids]))[0][0] for ids in sequences])
    return np.abs(ours[0, : len(theirs)] - theirs.numpy()).max()


@pytest.mark.parametrize(
    "name", ["google-bert/bert-base-uncased", "sentence-transformers/all-MiniLM-L6-v2"]
)
def test_states_match_pytorch_on_the_real_weights(name):
    pytest.importorskip("torch")
    import transformers

    try:
        backbone, _, tokenizer = choose_bert(ConfigDict({"backbone": name, "revision": None}), [])
    except InputError as error:
        pytest.skip(f"{name} cannot be fetched: {error}")
    reference = transformers.BertModel.from_pretrained(name, revision=backbone.revision).eval()
    sequences = [tokenizer.encode(question).ids for question in QUESTIONS]
    difference = largest_difference(backbone, reference, sequences)
    print(f"largest difference in the states: {difference:.1e}")
    assert difference < 1e-4


@pytest.mark.usefixtures("each_backend")
def test_sizes_come_from_the_checkpoint(tmp_path):
    torch = pytest.importorskip("torch")
    import transformers

    torch.manual_seed(0)
    sizes = {"num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 20}
    config = transformers.BertConfig(vocab_size=30, hidden_size=12, initializer_range=0.3, **sizes)
    masked = transformers.BertForMaskedLM(config).eval()
    masked.save_pretrained(tmp_path)
    sequences = [[2, 5, 6, 3], [2, 9, 3]]
    assert largest_difference(BertCheckpoint(str(tmp_path)), masked.bert, sequences) < 1e-4


def test_a_folder_that_is_not_a_bert_is_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bart"}))
    with pytest.raises(InputError, match="not a BERT"):
        BertCheckpoint(str(tmp_path)).config()


def test_learnt_word_pieces_spell_a_new_word_from_letters():
    tokens = learn_word_pieces(QUESTIONS).encode("The shot, né").tokens
    assert tokens == ["[CLS]", "the", "s", "##h", "##o", "##t", ",", "ne", "[SEP]"]
