"""A BERT checkpoint's sizes, and its tensors under the paths of this package's parameters."""

import re
from collections.abc import Iterator

import numpy as np

from qdmr_jax.backbones.bert import EPSILON, BertConfig
from qdmr_jax.backbones.checkpoint import Checkpoint
from qdmr_jax.io.tensors import Shapes

# Applied in order to the names that transformers gives BERT's tensors.
_RENAMES = {
    r"^bert\.": "",
    r"^embeddings\.word_embeddings\.weight$": "embedding",
    r"^embeddings\.position_embeddings\.weight$": "input.positions",
    r"^embeddings\.token_type_embeddings\.weight$": "input.segments",
    r"^embeddings\.": "input.",
    r"\.layer\.": "_",
    r"\.attention\.self\.": ".self_attention.",
    r"\.attention\.output\.dense\.": ".self_attention.output.",
    r"\.attention\.output\.LayerNorm\.": ".after_self.LayerNorm.",
    r"\.intermediate\.dense\.": ".feed_forward.expand.",
    r"\.output\.dense\.": ".feed_forward.contract.",
    r"\.output\.LayerNorm\.": ".after_feed_forward.LayerNorm.",
    r"\.LayerNorm\.(weight|gamma)$": ".norm.scale",
    r"\.LayerNorm\.(bias|beta)$": ".norm.bias",
    r"\.weight$": ".kernel",
    r"\.": "/",
}
# What transformers takes for a key that config.json leaves out.
_DEFAULTS = BertConfig(30522, 768, 12, 12, 3072)
_SUPPORTED = {
    "model_type": "bert",
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "layer_norm_eps": EPSILON,
}


class BertCheckpoint(Checkpoint):
    def config(self) -> BertConfig:
        return self.sizes(_DEFAULTS, _SUPPORTED, "a BERT with GELU and absolute positions")

    def weights(self, sizes: BertConfig | None = None) -> Iterator[tuple[str, np.ndarray]]:
        """Each parameter's path, under "bert/", and its value. They must fit `sizes`, if given."""
        return self.tensors(_path_of, _parameter_shapes(sizes or self.config()))


def is_bert(path: str) -> bool:
    """Whether a pretrained checkpoint has this parameter, in a network whose BERT is `bert`."""
    return path.startswith("bert/") and "/lora_" not in path


def _path_of(name: str) -> str | None:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return (
        f"bert/{name}"
        if name.startswith(("embedding", "input/", "encoder")) and name != "input/position_ids"
        else None
    )


def _parameter_shapes(sizes: BertConfig) -> Shapes:
    width, hidden = sizes.hidden_size, sizes.intermediate_size
    shapes: dict[str, tuple[int, ...]] = {
        "embedding": (sizes.vocab_size, width),
        "input/positions": (sizes.max_position_embeddings, width),
        "input/segments": (sizes.type_vocab_size, width),
    }
    kernels = {
        **{
            f"self_attention/{part}": (width, width) for part in ("query", "key", "value", "output")
        },
        "feed_forward/expand": (width, hidden),
        "feed_forward/contract": (hidden, width),
    }
    norms = ["input"]
    for layer in (f"encoder_{index}" for index in range(sizes.num_hidden_layers)):
        norms += [f"{layer}/after_self", f"{layer}/after_feed_forward"]
        for dense, shape in kernels.items():
            shapes |= {f"{layer}/{dense}/kernel": shape, f"{layer}/{dense}/bias": shape[1:]}
    shapes |= {f"{norm}/norm/{part}": (width,) for norm in norms for part in ("scale", "bias")}
    return {f"bert/{path}": shape for path, shape in shapes.items()}
