"""Fetches a BART checkpoint and renames its tensors to this package's parameters."""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
from safetensors import safe_open

from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.errors import InputError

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


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A BART checkpoint in the transformers format: a name on the Hugging Face Hub, or a folder."""

    name: str
    revision: str | None = None

    def file(self, filename: str) -> Path:
        if Path(self.name).is_dir():
            if not (path := Path(self.name, filename)).is_file():
                raise InputError(f"the backbone {self.name} lacks {filename}; save it there")
            return path
        try:
            return Path(
                huggingface_hub.hf_hub_download(self.name, filename, revision=self.revision)
            )
        except (OSError, ValueError, huggingface_hub.errors.EntryNotFoundError) as error:
            raise InputError(
                f"cannot fetch {filename} of the backbone {self.name} from the Hugging Face Hub "
                f"({type(error).__name__}); check the name and the connection, or use a model "
                "made with `qdmr-jax export --standalone`"
            ) from error

    def pinned(self) -> "Backbone":
        """The same checkpoint, under a name that will always mean it."""
        if Path(self.name).is_dir():
            return Backbone(str(Path(self.name).resolve()))
        return Backbone(self.name, self.file("config.json").parent.name)

    def config(self) -> BartConfig:
        import transformers  # slow to import, and parsing reads the sizes from the model folder

        hub = transformers.BartConfig.from_json_file(self.file("config.json"))
        if hub.model_type != "bart" or hub.activation_function != "gelu":
            raise InputError(f"{self.name} is not a BART with GELU; choose another backbone")
        return BartConfig(*(getattr(hub, field.name) for field in dataclasses.fields(BartConfig)))

    def weights(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each parameter's path and value, one at a time to keep memory low."""
        with safe_open(self.file("model.safetensors"), "np") as tensors:
            for name in tensors.offset_keys():
                path = name
                for pattern, replacement in _RENAMES.items():
                    path = re.sub(pattern, replacement, path)
                if path.startswith(("embedding", "encoder", "decoder")):
                    tensor = tensors.get_tensor(name).astype(np.float32, copy=False)
                    yield f"bart/{path}", tensor.T if path.endswith("kernel") else tensor
