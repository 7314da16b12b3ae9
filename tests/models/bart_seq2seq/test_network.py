import dataclasses

import numpy as np
import pytest
from teacher_forcing import teacher_forced

from qdmr_jax import Parser
from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.backbones.tokenizer import learn_tokenizer
from qdmr_jax.models.bart_seq2seq.config import BaselineConfig
from qdmr_jax.models.bart_seq2seq.family import BaselineModel
from qdmr_jax.models.transition.searcher import Outcome, Path
from qdmr_jax.models.transition.symbols import END, FIRST_TOKEN
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.training.config_loading import load_config

pytestmark = pytest.mark.heavy

QUESTION = "Où sont the red cubes?"
TEXT = "return cubes ;return #1 that are red ;return où sont #2"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A random BART in PyTorch, and the untrained baseline on that backbone."""
    torch = pytest.importorskip("torch")
    import transformers

    tokenizer = learn_tokenizer([" ".join([TEXT, *Graph.from_text(TEXT).steps])])
    sizes = {
        f"{stack}_{size}": value
        for stack in ("encoder", "decoder")
        for size, value in {"layers": 1, "ffn_dim": 8, "attention_heads": 2}.items()
    }
    torch.manual_seed(0)
    sizes |= {"vocab_size": tokenizer.get_vocab_size(), "d_model": 12, "init_std": 0.3}
    reference = transformers.BartForConditionalGeneration(transformers.BartConfig(**sizes))
    reference.save_pretrained(folder := tmp_path_factory.mktemp("bart"))
    backbone = Backbone(str(folder))
    config = BaselineConfig(backbone.config())
    model = BaselineModel(config, backbone, tokenizer, None)
    params = model.initial_params(load_config("tiny:bart"))
    return reference.eval(), dataclasses.replace(model, params=params)


@pytest.mark.usefixtures("each_backend")
def test_it_scores_breaks_text_as_pytorchs_bart_does(pair):
    import torch

    reference, model = pair
    source = [0, *model.tokenizer.encode(" " + QUESTION).ids, 2]
    labels = [*model.tokenizer.encode(" " + TEXT).ids, 2]
    with torch.no_grad():
        logits = reference(torch.tensor([source]), labels=torch.tensor([labels])).logits[0]
    expected = logits.log_softmax(-1).numpy()[range(len(labels)), labels]
    trained_on = teacher_forced(model, QUESTION, Graph.from_text(TEXT))
    np.testing.assert_allclose(trained_on, expected, atol=1e-4)

    decoded = Parser(model, "float32").score(QUESTION, TEXT)
    ends = [at + 1 for at, label in enumerate(labels) if ";" in model.tokenizer.decode([label])]
    by_step = [part.sum() for part in np.split(expected, ends)]
    assert str(decoded) == TEXT
    assert [step.log_prob for step in decoded.steps] == pytest.approx(by_step, abs=1e-3)


def test_text_that_is_no_graph_is_refused_if_best_and_else_left_out(pair):
    engine = pair[1].decoder("float32")

    def result(*texts):
        symbols = [[FIRST_TOKEN + at for at in engine.codec.tokens(text)] + [END] for text in texts]
        paths = [Path(one, [-1.0] * len(one)) for one in symbols]
        return engine.result(QUESTION, Outcome(paths, hit_limit=False, out_of_slots=False))

    assert "refers to #1, which is not an earlier step" in result(" return #1", " return a").error
    kept = result(" return a", " return a ;", " return b")
    assert [str(graph) for graph in (kept, *kept.alternatives)] == ["return a", "return b"]
