import dataclasses
import json
import re
from pathlib import Path

import jax
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from ml_collections import ConfigDict
from mock_hub import COMMIT
from stored_models import (
    LFS_POINTER,
    copy_of,
    edited_json,
    edited_tensors,
    split_off_backbone,
    zero_second_half,
)

from qdmr_jax.backbones import choice
from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.pretrained import Backbone, parameter_shapes
from qdmr_jax.errors import InputError
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.params import is_backbone, random_params

KERNEL = "model.decoder.layers.1.fc1.weight"


@pytest.fixture
def bart(tmp_path):
    return tmp_path / "bart"


@pytest.fixture(autouse=True)
def params(bart, tmp_path):
    return split_off_backbone(copy_of("transition", tmp_path / "model"), bart)


def weights(name, revision=None):
    return dict(Backbone(str(name), revision).weights())


def store_as(bart, filename, shards=1, dtype="float32"):
    tensors = safetensors.numpy.load_file(bart / "model.safetensors")
    (bart / "model.safetensors").unlink()
    # Other checkpoints have these too.
    tensors |= {"model.encoder.version": np.ones(1), "final_logits_bias": np.zeros((1, 3))}
    tensors["model.decoder.embed_tokens.weight"] = tensors["model.shared.weight"]
    places = {
        name: f"part-{at % shards}-{filename}" if shards > 1 else filename
        for at, name in enumerate(tensors)
    }
    for file in set(places.values()):
        part = {name: tensors[name] for name in tensors if places[name] == file}
        if filename.endswith(".bin"):
            torch = pytest.importorskip("torch")
            kind = getattr(torch, dtype)
            torch.save({k: torch.tensor(v).to(kind) for k, v in part.items()}, bart / file)
        else:
            safetensors.numpy.save_file({k: v.astype(dtype) for k, v in part.items()}, bart / file)
    if shards > 1:
        (bart / f"{filename}.index.json").write_text(json.dumps({"weight_map": places}))


@pytest.mark.parametrize("dtype", ["float32", "float16", ml_dtypes.bfloat16.__name__])
@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("filename", ["model.safetensors", "pytorch_model.bin"])
def test_every_format_gives_the_same_weights_and_then_needs_no_network(
    hub, bart, params, filename, shards, dtype
):
    store_as(bart, filename, shards, dtype)
    hub.repositories["org/bart"] = bart
    expected = {path: value.astype(dtype).astype("float32") for path, value in params.items()}
    for found in (weights(bart), weights("org/bart", COMMIT)):
        np.testing.assert_equal(found, expected)
        assert {value.dtype.name for value in found.values()} == {"float32"}
    hub.asked.clear()
    assert weights("org/bart", COMMIT).keys() == params.keys()
    assert hub.asked == []


def test_the_written_shapes_are_the_networks():
    sizes = BartConfig(70, 12, 1, 2, 2, 3, 8, 20, 30)
    traced = jax.eval_shape(lambda: random_params(Decider(ModelConfig(sizes)), 0))
    assert parameter_shapes(sizes) == {p: v.shape for p, v in traced.items() if is_backbone(p)}


def test_keys_that_a_config_leaves_out_are_as_transformers_has_them(bart):
    from transformers import BartConfig as Reference

    (bart / "config.json").write_text('{"d_model": 32}')
    ours = dataclasses.asdict(Backbone(str(bart)).config())
    reference = Reference.from_json_file(bart / "config.json")
    assert ours == {key: getattr(reference, key) for key in ours}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"decoder_layers": 1}, "no place for the tensor bart/decoder_1/"),
        ({"encoder_layers": 2}, "no tensor bart/encoder_1/"),
        ({"decoder_ffn_dim": 9}, "has the shape (16, 32), not (16, 9)"),
        ({"encoder_attention_heads": 5}, "cannot have 5 heads"),
        ({"d_model": "16"}, "not a whole number"),
        ({"encoder_layers": 10**9}, "more than 256 layers"),
        ({"activation_function": "relu"}, "activation_function is 'relu'"),
        ({"tie_word_embeddings": False}, "tie_word_embeddings is False"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(bart, change, cause):
    with edited_json(bart / "config.json") as config:
        config |= change
    with pytest.raises(InputError, match=re.escape(cause)):
        weights(bart)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda value: value * np.nan, "NaN or infinity"),
        (lambda value: value.astype("int8"), "holds int8"),
        (lambda value: value.astype(ml_dtypes.float8_e4m3fn), "floats"),
    ],
)
def test_a_bad_tensor_is_named(bart, change, cause):
    with edited_tensors(bart / "model.safetensors") as tensors:
        tensors[KERNEL] = change(tensors[KERNEL])
    with pytest.raises(InputError, match=rf"model\.safetensors is damaged .*{cause}"):
        weights(bart)


def test_a_half_zeroed_file_is_refused(bart):
    zero_second_half(bart / "model.safetensors")
    with pytest.raises(InputError, match="is all zeros"):
        weights(bart)


@pytest.mark.parametrize(("content", "cause"), [(LFS_POINTER, "git lfs pull"), ("[", "is damaged")])
@pytest.mark.parametrize(
    "filename",
    ["config.json", "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin"],
)
def test_a_pointer_or_a_damaged_file_is_named(bart, filename, content, cause):
    (bart / "model.safetensors").unlink()
    (bart / filename).write_text(content)
    with pytest.raises(InputError, match=f"{filename} .*{cause}|{filename} {cause}"):
        weights(bart)


def test_a_damaged_download_is_mended_by_doing_as_the_message_says(hub, bart, params):
    hub.repositories["org/bart"] = bart
    Backbone("org/bart", COMMIT).file("model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError) as caught:
        weights("org/bart", COMMIT)
    Path(re.search("delete (.*) to have it fetched again", str(caught.value))[1]).unlink()
    np.testing.assert_equal(weights("org/bart", COMMIT), params)


def test_missing_weights_shards_and_folders_are_named(hub, bart):
    hub.repositories["org/bart"] = bart
    store_as(bart, "model.safetensors", shards=2)
    (bart / "part-1-model.safetensors").unlink()
    with pytest.raises(InputError, match=r"lacks part-1-model\.safetensors"):
        weights("org/bart")
    with edited_json(index := bart / "model.safetensors.index.json") as entries:
        entries["weight_map"][KERNEL] = "../model/weights.safetensors"
    with pytest.raises(InputError, match="must name files beside it"):
        weights(bart)
    index.unlink()
    with pytest.raises(InputError, match=r"neither model\.safetensors nor pytorch_model\.bin"):
        weights("org/bart")
    with pytest.raises(InputError, match=r"folder .*moved does not exist"):
        weights(bart / "moved")


def test_what_a_parse_has_fetched_is_enough_to_train_offline(hub, bart, params, tmp_path):
    hub.repositories["org/bart"] = bart
    with edited_json(tmp_path / "model" / "model.json") as description:
        description["backbone"] = {"name": "org/bart", "revision": COMMIT}
    model = load_model(tmp_path / "model")
    dict(model.all_params())
    hub.stop()
    options = ConfigDict({"backbone": "org/bart", "revision": COMMIT})
    backbone, sizes, _ = choice.choose_backbone(options, [])
    assert (backbone, sizes) == (model.backbone, model.config.bart)
    np.testing.assert_equal(dict(backbone.weights()), params)


def test_a_cache_from_the_first_release_still_parses_offline(hub, bart, params):
    """It has no config.json."""
    hub.repositories["org/bart"] = bart
    (backbone := Backbone("org/bart", COMMIT)).file("model.safetensors")
    hub.stop()
    np.testing.assert_equal(dict(backbone.weights(Backbone(str(bart)).config())), params)
