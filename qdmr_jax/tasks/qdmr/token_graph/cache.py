"""Keeps solved alignments on disk, so that every run and every resumption has the same ones."""

import contextlib
import functools
import hashlib
import json
from pathlib import Path

from qdmr_jax.cache_folder import cache_dir
from qdmr_jax.tasks.qdmr.token_graph.matching import Matching

_FILE = "alignments-v2.jsonl"  # A change to the costs needs a new name.
_WORTH_KEEPING = 8  # choices


def best_pairs(matching: Matching) -> list[list[int]]:
    """Each step and question token of the best choice."""
    if matching.choices < _WORTH_KEEPING:
        return _solve(matching)
    path = cache_dir() / _FILE
    known, key = _read(path), hashlib.sha256(json.dumps(matching).encode()).hexdigest()[:24]
    if key not in known:
        known[key] = _solve(matching)
        with contextlib.suppress(OSError):  # It only saves time.
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:  # The break comes first, to close a line cut short.
                file.write("\n" + json.dumps({key: known[key]}, separators=(",", ":")))
    return known[key]


def _solve(matching: Matching) -> list[list[int]]:
    return [[match.step, match.token] for match in matching.best()]


@functools.cache
def _read(path: Path) -> dict[str, list[list[int]]]:
    known: dict[str, list[list[int]]] = {}
    with contextlib.suppress(OSError):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):
                known.update(json.loads(line))
    return known
