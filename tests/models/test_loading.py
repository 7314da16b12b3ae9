import functools
import operator
import re
import shutil

import numpy as np
import pytest
from stored_models import FORMAT_1, KINDS, copy_of, edited_json, edited_tensors, zero_second_half

from qdmr_jax import InputError
from qdmr_jax.models import loading
from qdmr_jax.models.loading import check_weights, load_model, shipped_model


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda tensors, name: tensors.pop(name), "there is no tensor"),
        (lambda tensors, name: tensors.update({name: tensors[name][1:]}), "has the shape"),
        (lambda tensors, name: tensors[name].put(0, np.nan), "holds NaN or infinity"),
    ],
    ids=["missing", "shape", "nan"],
)
def test_a_bad_tensor_is_named(kind, change, cause, tmp_path):
    folder = copy_of(kind, tmp_path / "model")
    with edited_tensors(folder / "weights.safetensors") as tensors:
        change(tensors, name := min(tensors))
    with pytest.raises(InputError, match=cause) as caught:
        load_model(folder)
    assert name in str(caught.value)


@pytest.mark.parametrize("kind", KINDS)
def test_half_zeroed_weights_are_refused_even_with_no_checksum(kind, tmp_path):
    zero_second_half(copy_of(kind, tmp_path / "model") / "weights.safetensors")
    with pytest.raises(InputError, match="is all zeros"):
        load_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("kind", "key", "value", "cause"),
    [
        ("transition", "architecture.bart.decoder_layers", 1, "no place for the tensor"),
        ("transition", "architecture.bart.decoder_layers", 10**9, "more than 256 layers"),
        ("transition", "architecture.bart.vocab_size", 300, "has embeddings for 300"),
        ("transition", "architecture.interaction", "other", "must be one of residual"),
        ("transition", "architecture.lora_rank", 1.5, "no network has its architecture"),
        ("transition", "architecture", [], "model.json is damaged"),
        ("transition", "lexicon", "goats", "lexicon is not a list of words"),
        ("transition", "provenance", None, "model.json is damaged"),
        ("transition", "provenance.validation.calibration_slope", "x", "model.json is damaged"),
        ("transition", "kind", "os:system", "no model family"),
        ("transition", "sha256", {"files": {}}, "it lacks 'architecture'"),
        ("hsp", "architecture.layers", 10**9, "more than 256 layers"),
        ("hsp", "architecture.heads", 3, "no network has its architecture"),
        ("hsp", "architecture.stages", ["lf", "lf"], "model.stages is"),
        ("hsp", "vocabulary", ["goat"], "vocabulary has 1 words"),
    ],
)
def test_a_description_that_does_not_fit_is_refused_in_one_line(kind, key, value, cause, tmp_path):
    *parents, last = key.split(".")
    with edited_json(copy_of(kind, tmp_path / "model") / "model.json") as description:
        functools.reduce(operator.getitem, parents, description)[last] = value
    with pytest.raises(InputError, match=re.escape(cause)) as caught:
        load_model(tmp_path / "model")
    assert "\n" not in str(caught.value)


def test_a_workdir_is_checked_too(tmp_path):
    workdir = shutil.copytree(FORMAT_1 / "workdir", tmp_path / "run")
    with edited_json(workdir / "model.json") as description:
        description["architecture"]["bart"]["decoder_layers"] = 1
    with pytest.raises(InputError, match=r"do not fit its model\.json"):
        load_model(workdir)


@pytest.mark.parametrize(
    "folder",
    sorted(path.parent for path in shipped_model("low").parent.rglob("model.json")),
    ids=lambda folder: folder.name,
)
def test_a_shipped_model_passes_the_checks_that_loading_it_skips(folder, bart_base):
    check_weights(load_model(folder), folder)


def test_a_mistyped_path_gets_a_suggestion_and_never_reaches_the_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "fetch_model", lambda _: pytest.fail("it asked the Hub"))
    monkeypatch.chdir(tmp_path)
    copy_of("hsp", tmp_path / "runs" / "goats")
    for typed in (
        "./runs/gaots",
        "runs/gaots/",
        tmp_path / "runs/gaots",
        type(tmp_path)("runs/gots"),
    ):
        with pytest.raises(InputError, match=r"no folder .* \(did you mean .*runs/goats\?\)"):
            load_model(typed)
    assert load_model("runs/goats").KIND == "hsp"
