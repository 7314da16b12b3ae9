import pickle

import numpy as np
import pytest
from mock_hub import COMMIT
from stored_models import KINDS, copy_of, edited_json, edited_tensors, split_off_backbone

from qdmr_jax import InputError, Parser
from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model
from qdmr_jax.storage import model_folder


@pytest.fixture
def upload(hub, tmp_path):
    def uploaded(kind):
        hub.repositories["org/name"] = copy_of(kind, tmp_path / "uploaded")
        return hub.repositories["org/name"]

    return uploaded


def add_checksums(folder):
    with edited_json(folder / "model.json") as description:
        description |= model_folder.checksums(folder, description)
        del description["sha256"]["files"]["model.json"]


@pytest.mark.parametrize(("kind", "has_checksums"), [("hsp", False), *((k, True) for k in KINDS)])
def test_a_model_loads_by_name_and_then_needs_no_network(hub, upload, kind, has_checksums):
    folder = upload(kind)
    if has_checksums:
        add_checksums(folder)
    (folder / "code.py").write_text("raise SystemExit")
    fingerprint = load_model(folder).fingerprint()
    assert load_model("org/name").fingerprint() == fingerprint
    assert "code.py" not in hub.asked
    hub.stop()
    assert load_model("org/name").fingerprint() == fingerprint


def test_a_parser_from_the_hub_takes_a_revision_and_can_be_pickled(upload):
    upload("seq2seq")
    parser = Parser.load("org/name@v1")
    assert type(pickle.loads(pickle.dumps(parser)).decoder) is type(parser.decoder)
    with pytest.raises(InputError, match="no revision 'v2'"):
        Parser.load("org/name@v2")


def test_the_commands_take_a_name(upload, tmp_path, capsys):
    folder = upload("hsp")
    assert main(["export", "org/name", f"--output={tmp_path / 'copy'}"]) == 0
    np.testing.assert_equal(load_model(tmp_path / "copy").params, load_model(folder).params)
    assert (
        main(["parse", "--model=org/name", "goat " * 400]) == 1
    )  # loaded, with no search to compile
    assert "refused" in capsys.readouterr().out


def test_a_local_folder_wins_and_a_mistyped_one_is_suggested(hub, upload, tmp_path, monkeypatch):
    upload("seq2seq")
    monkeypatch.chdir(tmp_path)
    copy_of("hsp", tmp_path / "org" / "name")
    assert (load_model("org/name").KIND, hub.asked) == ("hsp", [])
    with pytest.raises(InputError, match=r"did you mean org/name\?.*no such repository"):
        load_model("org/nmae")
    hub.stop()
    with pytest.raises(InputError, match=r"no folder org/nmae .*cannot be reached"):
        load_model("org/nmae")


@pytest.mark.parametrize(
    ("name", "mend"), [("model.json", "`qdmr-jax export` wrote"), ("weights.safetensors", "whole")]
)
def test_a_missing_file_is_named(upload, name, mend):
    (upload("hsp") / name).unlink()
    with pytest.raises(InputError, match=f"lacks {name}; .*{mend}"):
        load_model("org/name")


def test_a_models_backbone_comes_from_the_hub_too(hub, upload, tmp_path):
    whole = load_model(folder := upload("transition")).params
    split_off_backbone(folder, tmp_path / "bart")
    hub.repositories["org/bart"] = tmp_path / "bart"
    with edited_json(folder / "model.json") as description:
        description["backbone"] = {"name": "org/bart", "revision": COMMIT}
    np.testing.assert_equal(dict(load_model("org/name").all_params()), whole)


@pytest.mark.parametrize(
    "change", [{}, {"name": "bart"}, {"name": "./bart"}, {"name": "org/bart", "revision": "../x"}]
)
def test_a_description_cannot_choose_a_local_backbone(upload, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    split_off_backbone(folder := upload("transition"), tmp_path / "bart")
    with edited_json(folder / "model.json") as description:
        description["backbone"] |= {"revision": COMMIT} | change
    with pytest.raises(InputError, match="which a model from the Hub may not name"):
        load_model("org/name")


def test_a_standalone_model_may_remember_a_local_backbone(upload):
    with edited_json(upload("transition") / "model.json") as description:
        description["backbone"] = {"name": "/home/author/bart", "revision": None}
    assert load_model("org/name").backbone is None


def test_a_description_cannot_name_a_file_outside_its_folder(hub, upload):
    add_checksums(folder := upload("hsp"))
    with edited_json(folder / "model.json") as description:
        description["sha256"]["files"]["../secret"] = "0"
    with pytest.raises(InputError, match="outside its folder"):
        load_model("org/name")
    assert set(hub.asked) == {"model.json"}


def test_a_strangers_checksums_do_not_vouch_for_the_weights(upload):
    with edited_tensors((folder := upload("hsp")) / "weights.safetensors") as tensors:
        tensors["\x1b[2J"] = np.ones(1, "float32")
    add_checksums(folder)
    with pytest.raises(InputError, match=r"no place for the tensor \\u001b"):
        load_model("org/name")
