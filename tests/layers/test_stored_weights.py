import dataclasses

import jax
import numpy as np
import pytest

from qdmr_jax.backbones.pretrained import Backbone
from qdmr_jax.layers.int8 import Quantized
from qdmr_jax.layers.stored_weights import stored_or_made
from qdmr_jax.models.loading import load_model, shipped_model

LEVELS, SCALE = np.arange(6, dtype="int8").reshape(2, 3), np.ones(2, "float32")
PARAMS = {
    "a/bias": SCALE,
    "a/kernel": Quantized(LEVELS, SCALE, np.arange(2, dtype="int32"), None),
    "b/kernel": Quantized(-LEVELS, SCALE, np.zeros(2, "int32"), np.ones(3, "float32")),
}


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("QDMR_JAX_CACHE", str(tmp_path))
    return tmp_path / "programs"


def was_made(description="model"):
    calls = []
    found = stored_or_made(lambda: calls.append(1) or jax.device_put(PARAMS), description)
    assert jax.tree.all(jax.tree.map(np.array_equal, found, PARAMS))
    assert jax.tree.all(jax.tree.map(lambda a, b: a.dtype == b.dtype, found, PARAMS))
    return bool(calls)


def test_weights_are_made_once_for_each_description(folder):
    assert [was_made(), was_made(), was_made("other")] == [True, False, True]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-4], lambda data: data[:-1] + b"\x55"]
)
def test_a_damaged_entry_is_replaced(folder, damage):
    was_made()
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [was_made(), was_made()] == [True, False]


def test_a_folder_that_cannot_be_made_is_harmless(folder):
    folder.write_text("a file")
    assert [was_made(), was_made()] == [True, True]


def test_only_a_commit_on_the_hub_is_unchanging(tmp_path):
    commit = "a" * 40
    assert Backbone("org/name", commit).is_unchanging
    assert not Backbone("org/name", "main").is_unchanging
    assert not Backbone(str(tmp_path), commit).is_unchanging


def test_a_models_stored_weights_follow_its_adapters(bart_base, folder):
    model = load_model(shipped_model("low"))
    first = model.decoder_for("int8").params
    changed = model.params | {"node_bias": model.params["node_bias"] + 1}
    other = dataclasses.replace(model, params=changed).decoder_for("int8").params
    np.testing.assert_array_equal(other["node_bias"], changed["node_bias"])

    before = set(folder.iterdir())
    again = model.decoder_for("int8").params
    assert set(folder.iterdir()) == before
    assert sum(path.stat().st_size > 10**8 for path in before) == 2
    assert jax.tree.all(jax.tree.map(np.array_equal, again, first))
