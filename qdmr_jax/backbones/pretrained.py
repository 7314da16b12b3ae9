"""A BART checkpoint's sizes, and its tensors under the paths of this package's parameters."""

import re
from collections.abc import Iterator

import numpy as np

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.checkpoint import Checkpoint
from qdmr_jax.io.tensors import Shapes

# Applied in order to the names that transformers gives BART's tensors.
_RENAMES = {
    r"^model\.": "",
    r"^(shared|(en|de)coder\.embed_tokens)\.weight$": "embedding",
    r"\.embed_positions\.weight$": "_input.positions",
    r"\.layernorm_embedding\.": "_input.norm.",
    r"\.layers\.": "_",
    r"\.self_attn_layer_norm\.": ".after_self.norm.",
    r"\.encoder_attn_layer_norm\.": ".after_cross.norm.",
    r"\.final_layer_norm\.": ".after_feed_forward.norm.",
    r"\.self_attn\.": ".self_attention.",
    r"\.encoder_attn\.": ".cross_attention.",
    r"\.q_proj\.": ".query.",
    r"\.k_proj\.": ".key.",
    r"\.v_proj\.": ".value.",
    r"\.out_proj\.": ".output.",
    r"\.fc1\.": ".feed_forward.expand.",
    r"\.fc2\.": ".feed_forward.contract.",
    r"\.norm\.weight$": ".norm.scale",
    r"\.weight$": ".kernel",
    r"\.": "/",
}
# What transformers takes for a key that config.json leaves out.
_DEFAULTS = BartConfig(50265, 1024, 12, 12, 16, 16, 4096, 4096)
_SUPPORTED = {"model_type": "bart", "activation_function": "gelu", "tie_word_embeddings": True}


class Backbone(Checkpoint):
    """A BART checkpoint."""

    def config(self) -> BartConfig:
        return self.sizes(_DEFAULTS, _SUPPORTED, "a BART with GELU and tied embeddings")

    def weights(self, sizes: BartConfig | None = None) -> Iterator[tuple[str, np.ndarray]]:
        """Each parameter's path and value. They must fit `sizes`, or else the checkpoint's own."""
        return self.tensors(_path_of, parameter_shapes(sizes or self.config()))


def _path_of(name: str) -> str | None:
    for pattern, replacement in _RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return f"bart/{name}" if name.startswith(("embedding", "encoder", "decoder")) else None


def parameter_shapes(sizes: BartConfig) -> Shapes:
    """Written out, since tracing the network for them would add a second to every start."""
    width = sizes.d_model
    shapes: dict[str, tuple[int, ...]] = {"embedding": (sizes.vocab_size, width)}
    norms, kernels = [], {}
    for stack, layers, hidden, attentions in (
        ("encoder", sizes.encoder_layers, sizes.encoder_ffn_dim, ["self"]),
        ("decoder", sizes.decoder_layers, sizes.decoder_ffn_dim, ["self", "cross"]),
    ):
        shapes[f"{stack}_input/positions"] = (sizes.position_rows, width)
        norms.append(f"{stack}_input")
        for layer in (f"{stack}_{index}" for index in range(layers)):
            norms += [f"{layer}/after_{part}" for part in (*attentions, "feed_forward")]
            kernels[f"{layer}/feed_forward/expand"] = (width, hidden)
            kernels[f"{layer}/feed_forward/contract"] = (hidden, width)
            for kind in attentions:
                for part in ("query", "key", "value", "output"):
                    kernels[f"{layer}/{kind}_attention/{part}"] = (width, width)
    for norm in norms:
        shapes |= {f"{norm}/norm/scale": (width,), f"{norm}/norm/bias": (width,)}
    for dense, shape in kernels.items():
        shapes |= {f"{dense}/kernel": shape, f"{dense}/bias": shape[1:]}
    return {f"bart/{path}": shape for path, shape in shapes.items()}
