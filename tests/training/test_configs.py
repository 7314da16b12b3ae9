import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from training.toy import losses

from qdmr_jax.backbones.tokenizer import learn_tokenizer
from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition.params import is_backbone
from qdmr_jax.tasks.qdmr import dataset
from qdmr_jax.tasks.qdmr.dataset import load_break
from qdmr_jax.tasks.qdmr.task import TINY_DATA
from qdmr_jax.training.config_loading import flatten, load_config
from qdmr_jax.training.recipes import built_in

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--config=absent.py", "there is no config 'absent.py'"),
        ("--config=tiny:lorra", "unknown variant 'lorra'"),
        ("--config.train.batchsize=4", "did you mean --config.train.batch_size?"),
        ("--config.train.batch_size=four", "must be of type int"),
        ("--config.train.batch_size=0", "must be above 0"),
        ("--config.train.batch_size=none", "must be above 0"),
        ("--config.train.learning_rate=nan", "must be 0 or more"),
        ("--config.train.microbatches=9", "at most the batch size, 8"),
        ("--config.train.shard_weights=maybe", "must be of type bool"),
        ("--config.data.fraction=2", "at most 1"),
        ("--config.data.dir=", "data.dir is empty"),
        ("--config.eval.search=best", "must be one of"),
        ("--config=tiny:bart+literal", "for plain BART it must be none"),
        ("--config.seed", "write --config.KEY=VALUE"),
        ("--steps=3", "cannot read --steps=3"),
        ("--num-processes=2", "together"),
        ("--coordinator-address=localhost --num-processes=2 --process-id=0", "write HOST:PORT"),
        ("--coordinator-address=localhost:1 --num-processes=2 --process-id=2", "below 2"),
    ],
)
def test_a_mistake_is_one_line_before_any_loading(flags, cause, tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(dataset, "load_break")
    assert main(["train", "--config=tiny", f"--workdir={tmp_path / 'run'}", *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def get_config(:", "SyntaxError"),
        ("config = 1", "must define get_config"),
        ("def get_config(): pass", "must define get_config"),
        ("from ml_collections import ConfigDict as get_config", "names no known task"),
    ],
)
def test_a_broken_config_file_is_one_line(source, cause, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(source)
    assert main(["train", f"--config={tmp_path / 'mine.py'}"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_the_docs_name_every_key_and_variant():
    page = (ROOT / "docs" / "training.md").read_text()
    keys = flatten(load_config("break").to_dict())
    names = [*(key.removeprefix("data.repeats.") for key in keys), *built_in("break")["VARIANTS"]]
    assert [name for name in names if f"`{name}`" not in page] == []


@pytest.fixture(scope="module")
def small_bart(tmp_path_factory):
    """A folder in the transformers format, with random weights."""
    folder, width = tmp_path_factory.mktemp("bart"), 16
    tokenizer = learn_tokenizer(
        f"{row.question} {row.graph}" for row in load_break("low", str(TINY_DATA)).train
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": "bart", "vocab_size": tokenizer.get_vocab_size(), "d_model": width}
    shapes = {"shared.weight": (config["vocab_size"], width)}
    for stack, attentions in {"encoder": ["self"], "decoder": ["self", "encoder"]}.items():
        config |= {f"{stack}_layers": 1, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": width}
        shapes[f"{stack}.embed_positions.weight"] = (1026, width)
        norms = ["final_layer_norm", *(f"{kind}_attn_layer_norm" for kind in attentions)]
        parts = ("q", "k", "v", "out")
        dense = ["fc1", "fc2", *(f"{kind}_attn.{to}_proj" for kind in attentions for to in parts)]
        layers = {"layernorm_embedding": (width,)}
        layers |= {f"layers.0.{name}": (width,) for name in norms}
        layers |= {f"layers.0.{name}": (width, width) for name in dense}
        for name, shape in layers.items():
            shapes |= {f"{stack}.{name}.weight": shape, f"{stack}.{name}.bias": (width,)}
    random = np.random.default_rng(0)
    tensors = {name: random.normal(0, 0.3, size).astype("float32") for name, size in shapes.items()}
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def train_shrunk(variant, backbone, workdir):
    """Each step sees all 32 examples, so the losses can be compared."""
    command = [
        "train",
        f"--config={ROOT / 'configs' / 'break.py'}{variant}",
        f"--workdir={workdir}",
        f"--config.model.backbone={backbone}",
        f"--config.data.dir={TINY_DATA}",
        "--config.model.dropout=0",
        "--config.train.epochs=3",
        "--config.eval.max_examples=0",
    ]
    assert main(command) == 0
    (_, first), _, (_, last) = losses(workdir)
    assert last < first
    model = load_model(workdir)
    return model, dict(model.backbone.weights())


@pytest.mark.heavy
def test_the_papers_recipe_trains_the_backbone_at_its_own_rate(small_bart, tmp_path):
    model, pretrained = train_shrunk("", small_bart, tmp_path)
    change = max(abs(model.params[path] - value).max() for path, value in pretrained.items())
    # Adam moves a weight by at most about the rate, which is 1, 2/3 and 1/3 of its peak.
    assert change == pytest.approx(2 * 1e-4, rel=0.05)
    assert abs(model.params["node_bias"]).max() == pytest.approx(2 * 3e-4, rel=0.05)


@pytest.mark.heavy
def test_lora_trains_and_stores_only_adapters_and_heads(small_bart, tmp_path):
    model, pretrained = train_shrunk(":lora", small_bart, tmp_path)
    assert not any(map(is_backbone, model.params))
    adapters = [value for path, value in model.params.items() if path.endswith("lora_up")]
    assert adapters and all(value.any() for value in adapters)
    merged = model.decoder("float32").params
    for path, value in pretrained.items():
        if path.endswith("kernel"):
            down, up = (model.params[path.replace("kernel", f"lora_{to}")] for to in ("down", "up"))
            path, value = path.replace("kernel", "transposed_kernel"), (value + down @ up).T
        np.testing.assert_allclose(merged[path], value, atol=1e-6)


@pytest.mark.parametrize("spec", ["break", "break:shipped", "tiny", "cwq_hsp", "cwq_hsp:small"])
def test_a_key_that_is_unset_can_be_given(spec):
    unset = [key for key, value in flatten(load_config(spec).to_dict()).items() if value is None]
    given = flatten(load_config(spec, dict.fromkeys(unset, "3")).to_dict())
    assert {str(given[key]) for key in unset} == {"3"}


def test_none_is_a_kind_of_interaction():
    assert load_config("break", {"model.interaction": "none"}).model.interaction == "none"


def test_a_users_file_may_leave_keys_out_and_add_its_own(tmp_path, caplog):
    source = "from ml_collections import ConfigDict\nget_config = lambda: ConfigDict({!r})"
    given = {"task": "hsp", "model": {"layers": 2, "dropout": 0, "mine": None}}
    (path := tmp_path / "mine.py").write_text(source.format(given))
    config = load_config(str(path), {"train.loss_weights.dr": "0.5", "model.dropout": "0.25"})
    assert (config.model.layers, config.model.width, config.train.loss_weights.dr) == (2, 300, 0.5)
    assert config.model.dropout == 0.25 and "declares the key model.mine" in caplog.text
    path.write_text(source.format({"task": "hsp", "model": {"layers": "two"}}))
    with pytest.raises(ValueError, match="must be of type int"):
        load_config(str(path))
