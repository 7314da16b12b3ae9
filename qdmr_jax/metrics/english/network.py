"""A small convolutional tagger and head finder. It runs on NumPy and is fitted with JAX."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

SPELLING_ROWS = 2048
LAYERS = 5
FARTHEST_OFFSET = 10

Array = Any  # NumPy's or JAX's.


def word_features(word: str, rows: Mapping[str, int]) -> tuple[int, ...]:
    """The word's own embedding row, 0 if it has none, then hashed rows for its spelling."""
    shape = re.sub(r"[0-9]", "d", re.sub(r"[^\W\d_]", "x", word[:5]))
    clues = (f"ends {word[-3:]}", f"last {word[-2:]}", f"first {word[:1]}", f"shape {shape}")
    hashes = (zlib.crc32(clue.encode(errors="replace")) % SPELLING_ROWS for clue in clues)
    return (rows.get(word, 0), *hashes)


def scores(xp: Any, weights: Mapping[str, Array], features: Array) -> tuple[Array, Array, Array]:
    """Logits of each token's tag, of its being a modifier, and of its head.

    `features` is (steps, length, 5) and `xp` is numpy or jax.numpy. A root is its own head.
    """
    spelling = weights["spelling"][features[..., 1:]].sum(axis=-2)
    state = xp.concatenate([weights["words"][features[..., 0]], spelling], -1) @ weights["input"]
    edge = xp.zeros_like(state[:, :1])
    for layer in range(LAYERS):
        padded = xp.concatenate([edge, _normalised(state), edge], 1)
        window = xp.concatenate([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], -1)
        state = state + xp.maximum(window @ weights[f"layer{layer}"] + weights["biases"][layer], 0)
    state = _normalised(state)
    labels = state @ weights["labels"]
    positions = xp.arange(features.shape[1])
    offsets = xp.clip(positions - positions[:, None], -FARTHEST_OFFSET, FARTHEST_OFFSET)
    by_offset = (state @ weights["offsets"])[:, positions[:, None], offsets + FARTHEST_OFFSET]
    by_content = (state @ weights["dependents"]) @ (state @ weights["heads"]).swapaxes(1, 2)
    return labels[..., :-1], labels[..., -1], by_offset + by_content


def _normalised(state: Array) -> Array:
    return state * ((state * state).sum(-1, keepdims=True) / state.shape[-1] + 1e-5) ** -0.5
