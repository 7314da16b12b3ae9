import dataclasses
import json
import shutil

import jax
import numpy as np
import pytest
import safetensors.numpy
from bert_models import EXAMPLES, packed, random_model
from jax.flatten_util import ravel_pytree
from ml_collections import ConfigDict

from qdmr_jax.backbones.bert_checkpoint import is_bert
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.layers import backend
from qdmr_jax.layers.params import frozen_in_int8, variables
from qdmr_jax.models.loading import load_model


@pytest.fixture
def backbone(tmp_path):
    """A checkpoint's folder. Names that are this package's own paths are read as they are."""
    (folder := tmp_path / "bert").mkdir()
    model = random_model("break_copynet")
    tensors = {
        path.removeprefix("bert/"): value.T.copy() if path.endswith("kernel") else value
        for path, value in model.params.items()
        if is_bert(path)
    }
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(dataclasses.asdict(model.config.bert)))
    model.tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def word_vectors(model, config, params):
    batch = packed([[model.read(EXAMPLES[0].question).sequences]])
    encode = jax.jit(lambda params: model.NETWORK(config).apply(params, batch, method="encode"))
    return encode(variables(params))


@pytest.mark.parametrize("name", ["break_copynet", "break_latent_rat"])
def test_adapters_are_stored_without_bert_and_a_standalone_folder_needs_none(
    name, backbone, tmp_path
):
    model = random_model(name, **{"model.backbone": str(backbone), "model.lora_rank": "2"})
    trained = {path: value for path, value in model.params.items() if not model.is_frozen(path)}
    model = dataclasses.replace(model, params=trained)
    assert not any(map(is_bert, trained))
    assert {path.partition("/")[0] for path in trained if "/lora_" in path} == {"bert"}
    expected = word_vectors(model, model.config, dict(model.all_params()))

    model.save(tmp_path / "small")
    np.testing.assert_equal(load_model(tmp_path / "small").params, trained)
    load_model(tmp_path / "small").save(tmp_path / "whole", standalone=True)
    shutil.rmtree(backbone)
    whole = load_model(tmp_path / "whole")
    merged = whole.config.for_inference("float32"), whole.inference_params("float32")
    np.testing.assert_allclose(word_vectors(whole, *merged), expected, atol=1e-4)


def test_the_lowest_layers_can_go_without_adapters(backbone):
    def adapted(unadapted):
        keys = {"model.lora_rank": "2", "model.unadapted_layers": str(unadapted)}
        model = random_model("break_copynet", **{"model.backbone": str(backbone)}, **keys)
        return {path.split("/")[1] for path in model.params if "/lora_" in path}

    assert adapted(0) - adapted(1) == {"encoder_0"}


def test_training_in_int8_follows_the_float_gradient(backbone, monkeypatch):
    monkeypatch.setattr(backend, "has_int8", lambda: True)
    model = random_model(
        "break_copynet", **{"model.backbone": str(backbone), "model.lora_rank": "2"}
    )
    trained = dict(model.params)
    frozen = {path: trained.pop(path) for path in model.params if model.is_frozen(path)}
    batch = model.batches(list(map(model.encode, EXAMPLES)), Plan(3, seed=0)).at(0)

    def gradient(frozen, int8):
        def loss(trained):
            return model.summed_loss(trained | frozen, batch, ConfigDict({"int8": int8}))

        return ravel_pytree(jax.jit(jax.grad(loss))(trained))[0]

    exact, rounded = gradient(frozen, False), gradient(frozen_in_int8(frozen), True)
    assert 1e-4 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.1
