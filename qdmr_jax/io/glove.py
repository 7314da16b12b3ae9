"""Word vectors in GloVe's text format: on each line a word and its numbers."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from qdmr_jax.errors import InputError


def read_glove(path: Path, wanted: Collection[str], width: int) -> dict[str, np.ndarray]:
    """The vectors of those of the wanted words that the file has."""
    vectors: dict[str, np.ndarray] = {}
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                # Not split(): a word may hold a space of another kind.
                word, _, rest = line.strip(" \t\n").replace("\t", " ").partition(" ")
                if word in wanted and word not in vectors and len(values := rest.split()) > 1:
                    vectors[word] = _vector(values, width, f"{path}: line {number}")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; unpack it, and name the .txt file") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; mend data.glove") from None
    if not vectors:
        raise InputError(f"{path} has no word of the vocabulary; name a GloVe text file")
    return vectors


def _vector(values: list[str], width: int, where: str) -> np.ndarray:
    try:
        vector = np.asarray_chkfinite(values, np.float32)
    except ValueError:
        raise InputError(f"{where} is not a word and numbers; name a GloVe text file") from None
    if len(vector) != width:
        raise InputError(
            f"{where} has {len(vector)} numbers, not {width}; set --config.model.word_width to "
            "the file's width"
        )
    return vector
