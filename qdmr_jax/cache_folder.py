"""Where the package keeps what it can rebuild: prepared data and compiled programs."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """QDMR_JAX_CACHE if it is set, else the user's cache folder."""
    return Path(os.environ.get("QDMR_JAX_CACHE") or platformdirs.user_cache_dir("qdmr-jax"))
