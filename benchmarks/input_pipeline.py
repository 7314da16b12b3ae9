"""The examples a second that one thread packs into training batches, by CPU time.

    python benchmarks/input_pipeline.py BREAK_FOLDER [--rows N] [--steps N]

The checksum covers every array of every batch, so it shows whether a change altered one bit.
"""

import argparse
import contextlib
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from workload import BATCH_SIZE, spread

from qdmr_jax.batching.epochs import Batches, Plan
from qdmr_jax.errors import InputError
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph


def encoded_rows(encode: Callable[[Example], Any], folder: Path, count: int | None) -> list[Any]:
    rows = list(read_rows(folder / "QDMR" / "train.csv", ["question_text", "decomposition"]))
    encoded = []
    for row in spread(rows, count or len(rows)):
        with contextlib.suppress(InputError):  # training skips such a row too
            graph = Graph.from_text(str(row.decomposition))
            encoded.append(encode(Example(str(row.question_id), str(row.question_text), graph)))
    return encoded


def measure(batches: Batches, steps: int) -> str:
    started, checksum = time.process_time(), 0
    for batch in batches.between(0, steps):
        for array in jax.tree.leaves(batch):
            checksum = zlib.crc32(array.data, checksum)
    rate = steps * BATCH_SIZE / (time.process_time() - started)
    return f"{rate:,.0f} examples a second; checksum {checksum:08x}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="BREAK_FOLDER")
    parser.add_argument("--rows", type=int, help="spread over the training file; default: all")
    parser.add_argument("--steps", type=int, default=500)
    args = parser.parse_args()
    model = load_model(shipped_model("low"))
    encoded = encoded_rows(model.encode, args.data, args.rows)
    batches = model.batches(encoded, Plan(BATCH_SIZE, seed=0))
    print(f"{len(encoded):,} rows: {measure(batches, args.steps)}")


if __name__ == "__main__":
    main()
