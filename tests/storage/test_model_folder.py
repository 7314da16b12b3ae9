import dataclasses
import json
import shutil

import pytest
import safetensors.numpy

from qdmr_jax import InputError, Parser
from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition.params import is_backbone

QUESTION = "Which goats are brown?"


@pytest.fixture
def exported(tiny_workdir, tmp_path):
    assert main(["export", str(tiny_workdir), "--output", str(tmp_path / "model")]) == 0
    return tmp_path / "model"


def test_an_export_parses_as_its_workdir_does_and_describes_itself(exported, tiny_parser):
    assert Parser.load(exported, precision="float32").parse(QUESTION) == tiny_parser.parse(QUESTION)
    files = sorted(path.name for path in exported.iterdir())
    assert files == ["model.json", "tokenizer.json", "weights.safetensors"]
    description = json.loads((exported / "model.json").read_text())
    assert description["format_version"] == 1
    assert description["provenance"]["step"] == 400
    assert "number" in description["lexicon"]


def test_half_precision_halves_the_weights_and_keeps_the_parse(exported, tmp_path):
    assert main(["export", str(exported), "--output", str(tmp_path / "half"), "--half"]) == 0
    half, whole = (folder / "weights.safetensors" for folder in (tmp_path / "half", exported))
    assert half.stat().st_size < 0.55 * whole.stat().st_size
    parsed = Parser.load(tmp_path / "half", precision="float32").parse(QUESTION)
    assert str(parsed) == "return goats ;return #1 that are brown"


def test_a_standalone_export_needs_no_backbone(exported, tiny_parser, tmp_path, monkeypatch):
    model, hub = load_model(exported), tmp_path / "hub"
    hub.mkdir()
    shutil.copy(exported / "tokenizer.json", hub)
    backbone = {path: value for path, value in model.params.items() if is_backbone(path)}
    heads = {path: value for path, value in model.params.items() if path not in backbone}
    adapted = dataclasses.replace(model, backbone=Backbone(str(hub)), params=heads)
    with monkeypatch.context() as patch:
        patch.setattr(Backbone, "weights", lambda _: backbone.items())
        adapted.save(tmp_path / "small")
        assert (
            main(["export", str(tmp_path / "small"), f"--output={tmp_path}/all", "--standalone"])
            == 0
        )
    assert (
        safetensors.numpy.load_file(tmp_path / "small/weights.safetensors").keys() == heads.keys()
    )

    shutil.rmtree(hub)
    assert (
        main(["export", str(tmp_path / "all"), f"--output={tmp_path}/again", "--standalone"]) == 0
    )
    parser = Parser.load(tmp_path / "again", precision="float32")
    assert parser.parse(QUESTION) == tiny_parser.parse(QUESTION)


def test_an_export_never_overwrites(exported, tiny_workdir, capsys):
    before = (exported / "weights.safetensors").read_bytes()
    assert main(["export", str(tiny_workdir), "--output", str(exported), "--half"]) == 2
    assert "already exists" in capsys.readouterr().err
    assert (exported / "weights.safetensors").read_bytes() == before


@pytest.mark.parametrize("name", ["model.json", "tokenizer.json", "weights.safetensors"])
def test_a_truncated_file_is_named(exported, name):
    (exported / name).write_bytes((exported / name).read_bytes()[:100])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        Parser.load(exported)


def test_a_newer_format_is_refused(exported):
    (exported / "model.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match="newer qdmr-jax"):
        Parser.load(exported)


def test_a_folder_that_is_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"has no model\.json"):
        Parser.load(tmp_path)
