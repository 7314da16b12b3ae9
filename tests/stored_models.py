"""Small model folders and backbones, made from the stored fixtures with no training."""

import contextlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import safetensors.numpy

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"
KINDS = ("transition", "seq2seq", "hsp")
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 557709915\n"

_TO_TRANSFORMERS = {
    "^bart/embedding": "shared/weight",
    "^bart/": "",
    "_input/positions": "/embed_positions/weight",
    "_input/norm": "/layernorm_embedding",
    r"coder_(\d)": r"coder/layers/\1",
    "after_self/norm": "self_attn_layer_norm",
    "after_cross/norm": "encoder_attn_layer_norm",
    "after_feed_forward/norm": "final_layer_norm",
    "self_attention": "self_attn",
    "cross_attention": "encoder_attn",
    r"/(q)uery|/(k)ey|/(v)alue|/(out)put": r"/\1\2\3\4_proj",
    "feed_forward/expand": "fc1",
    "feed_forward/contract": "fc2",
    "(scale|kernel)$": "weight",
    "/": ".",
}


def copy_of(kind, folder):
    """A model folder as the first release wrote it, with no checksums."""
    return shutil.copytree(FORMAT_1 / "half_trained" / kind / "model", folder)


@contextlib.contextmanager
def edited_json(path):
    yield (entries := json.loads(path.read_bytes()))
    path.write_text(json.dumps(entries))


@contextlib.contextmanager
def edited_tensors(path):
    yield (tensors := {k: v.copy() for k, v in safetensors.numpy.load_file(path).items()})
    safetensors.numpy.save_file(tensors, path)


def zero_second_half(path):
    """As a copy that stopped after the file's size was set."""
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))


def split_off_backbone(model, backbone):
    """Moves a model's BART into a checkpoint in the transformers format; returns its parameters."""
    backbone.mkdir()
    (model / "tokenizer.json").rename(backbone / "tokenizer.json")
    with edited_json(model / "model.json") as description:
        description["backbone"] = {"name": str(backbone), "revision": None}
        config = {"model_type": "bart", **description["architecture"]["bart"]}
    (backbone / "config.json").write_text(json.dumps(config))
    with edited_tensors(model / "weights.safetensors") as own:
        paths = [path for path in own if path.startswith("bart/") and "/lora_" not in path]
        params = {path: own.pop(path) for path in paths}
    tensors = {}
    for path, value in params.items():
        name = path
        for pattern, replacement in _TO_TRANSFORMERS.items():
            name = re.sub(pattern, replacement, name)
        tensors[f"model.{name}"] = np.ascontiguousarray(value.T if "kernel" in path else value)
    safetensors.numpy.save_file(tensors, backbone / "model.safetensors")
    return params
