import dataclasses
import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import yaml
from stored_models import FORMAT_1, LFS_POINTER, copy_of, edited_json, split_off_backbone

from qdmr_jax import InputError, Parser
from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model


def export(source, folder, *flags):
    assert main(["export", str(source), f"--output={folder}", *flags]) == 0
    return folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return export(FORMAT_1 / "workdir", tmp_path_factory.mktemp("export") / "model")


@pytest.fixture
def exported(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model")


@pytest.fixture(scope="module")
def model(original):
    return load_model(original)


def test_an_export_has_all_that_the_first_release_wrote(exported):
    files = sorted(path.name for path in exported.iterdir())
    assert files == ["README.md", "model.json", "tokenizer.json", "weights.safetensors"]
    released = FORMAT_1 / "model"
    ours, theirs = (json.loads((at / "model.json").read_bytes()) for at in (exported, released))
    assert {key: ours[key] for key in theirs} == theirs
    assert sorted(ours["sha256"]["files"]) == ["tokenizer.json", "weights.safetensors"]
    np.testing.assert_equal(load_model(exported).params, load_model(released).params)


def test_half_precision_halves_the_weights(exported, model, tmp_path):
    half = export(exported, tmp_path / "half", "--half")
    sizes = [(folder / "weights.safetensors").stat().st_size for folder in (half, exported)]
    assert sizes[0] < 0.55 * sizes[1]
    rounded = {path: value.astype("float16") for path, value in model.params.items()}
    np.testing.assert_equal(load_model(half).params, rounded)
    assert Parser.load(half).fingerprint != Parser.load(exported).fingerprint


def test_a_standalone_export_needs_no_backbone(tmp_path):
    adapted = copy_of("transition", tmp_path / "adapted")
    whole = load_model(adapted).params
    backbone = split_off_backbone(adapted, tmp_path / "bart")
    small = export(adapted, tmp_path / "small")
    stored = safetensors.numpy.load_file(small / "weights.safetensors")
    assert stored.keys() == whole.keys() - backbone.keys()
    assert "needs its backbone's folder" in (small / "README.md").read_text()
    export(small, tmp_path / "all", "--standalone")
    shutil.rmtree(tmp_path / "bart")
    again = export(tmp_path / "all", tmp_path / "again", "--standalone")
    np.testing.assert_equal(dict(load_model(again).all_params()), whole)
    assert "works with no network" in (again / "README.md").read_text()


def test_an_export_never_overwrites(exported, original, capsys):
    before = (exported / "weights.safetensors").read_bytes()
    assert main(["export", str(original), "--output", str(exported), "--half"]) == 2
    assert "already exists" in capsys.readouterr().err
    assert (exported / "weights.safetensors").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "dtype", "cause"),
    [
        (lambda value: value + 1e6, "float16", "infinity; export without --half"),
        (lambda value: value * np.nan, "float32", "NaN or infinity; use an earlier checkpoint"),
        (lambda value: value[1:], "float32", "do not fit the architecture"),
    ],
)
def test_no_checksum_is_given_to_bad_weights(model, tmp_path, change, dtype, cause):
    params = model.params | {"node_bias": change(model.params["node_bias"])}
    with pytest.raises(InputError, match=cause):
        dataclasses.replace(model, params=params).save(tmp_path / "bad", dtype=dtype)
    assert list(tmp_path.iterdir()) == []


def test_the_card_has_the_hubs_metadata_and_the_scores_and_keeps_text_as_text(model, tmp_path):
    provenance = model.provenance | {"note": "x\n```\n<script>"}
    provenance["validation"] = provenance["validation"] | {"<b>": 0.5}
    changes = {"backbone": Backbone("org/bart", "main"), "provenance": provenance}
    dataclasses.replace(model, **changes).save(tmp_path / "model")
    _, metadata, text = (tmp_path / "model" / "README.md").read_text().split("---\n", 2)
    assert yaml.safe_load(metadata)["base_model"] == "org/bart"
    assert "| `exact_match` | 0.125 |" in text and "not comparable" in text and "<b>" not in text
    assert json.loads(text.split("```json\n")[1].split("\n```")[0])["note"] == provenance["note"]


@pytest.mark.parametrize("has_checksums", [True, False])
@pytest.mark.parametrize("name", ["model.json", "tokenizer.json", "weights.safetensors"])
def test_a_truncated_file_or_a_pointer_is_named(exported, name, has_checksums):
    if not has_checksums:
        with edited_json(exported / "model.json") as description:
            del description["sha256"]
    (exported / name).write_bytes((exported / name).read_bytes()[:100])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        Parser.load(exported)
    (exported / name).write_text(LFS_POINTER)
    with pytest.raises(InputError, match=f"{name} is a git-lfs pointer"):
        Parser.load(exported)


def test_one_changed_bit_or_a_missing_file_is_noticed(exported):
    content = bytearray((path := exported / "weights.safetensors").read_bytes())
    content[-4] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"weights\.safetensors is damaged \(its checksum"):
        load_model(exported)
    path.unlink()
    with pytest.raises(InputError, match=r"weights\.safetensors is missing"):
        load_model(exported)


def test_an_edit_that_changes_no_shape_is_noticed(exported):
    with edited_json(exported / "model.json") as description:
        description["architecture"]["bart"]["encoder_attention_heads"] = 2
    with pytest.raises(InputError, match="architecture is not the one that was exported"):
        load_model(exported)


def test_a_folder_whose_checksums_hold_is_not_traced(exported, model, monkeypatch):
    with edited_json(exported / "model.json") as description:
        description["lexicon"].append("goat")
    monkeypatch.setattr(type(model), "random_params", lambda *_: pytest.fail("it was traced"))
    assert load_model(exported).lexicon[-1] == "goat"


def test_a_newer_format_is_refused(exported):
    (exported / "model.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer qdmr-jax"):
        Parser.load(exported)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no model\.json"):
        Parser.load(tmp_path)
