"""Trains and searches on a GPU, checks the results against the CPU's, and times PyTorch beside it.

    python benchmarks/gpu_check.py [--reduced]

It needs no network and no data. The model has BART-base's shape, and starts from random weights.
"""

import argparse
import importlib.util
import math
import os
import sys
import tempfile
import time
from typing import Any

import stand_in
from workload import Setup, run_jobs

_TOLERANCE = 2e-3  # nats, over a whole graph
_RECALL = 0.9
_CONTESTS = {  # our job, PyTorch's, and the unit
    "train": ("train", "pytorch_train", "examples/s"),
    "greedy": ("parse:greedy", "pytorch:1", "questions/s"),
    "fast": ("parse:fast", "pytorch:5", "questions/s"),
    "paper": ("parse:paper", "pytorch:5", "questions/s"),
}


def checks(setup: Setup, ours: dict[str, Any], cpu: dict[str, Any]) -> dict[str, bool]:
    """What was found, and whether that passes."""
    first, last, found = ours["compile_all"]["loss"], ours["train"]["loss"], ours["parity"]
    golds = [graph for _, graph in setup.rows("train")]
    count = len(found["graphs"])
    recalled = sum(a == b for a, b in zip(found["graphs"], golds, strict=False))
    same = sum(a == b for a, b in zip(found["graphs"], cpu["graphs"], strict=True))
    gap = max(map(_gap, found["log_probs"], cpu["log_probs"]))
    return {
        f"the loss fell from {first:.2f} to {last:.2f}": last < first / 2,
        f"the search recalls {recalled} of {count} training rows": recalled >= _RECALL * count,
        f"{same} of {count} graphs are the CPU's, in float32": same == count,
        f"log-probabilities differ from the CPU's by at most {gap:.1e}": gap < _TOLERANCE,
    }


def _gap(ours: list[float | None], theirs: list[float | None]) -> float:
    """Infinite for a refusal, a missing runner-up or a NaN."""
    pairs = zip(ours, theirs, strict=False)
    gaps = [math.nan if a is None or b is None else abs(a - b) for a, b in pairs]
    return max(gaps) if len(ours) == len(theirs) and all(map(math.isfinite, gaps)) else math.inf


def print_table(ours: dict[str, Any], peers: dict[str, Any]) -> None:
    print("| work | qdmr_jax | PyTorch | ours / theirs | hypotheses a question |")
    print("|---|---|---|---|---|")
    for name, (job, peer, unit) in _CONTESTS.items():
        found, theirs = ours[job], peers.get(peer)
        cells = (
            name,
            f"{found['rate']:.1f} {unit}",
            f"{theirs['rate']:.1f} {unit}" if theirs else "not installed",
            f"{found['rate'] / theirs['rate']:.2f}" if theirs else "",
            f"{found['hypotheses']:.0f}" if "hypotheses" in found else "",
        )
        print("|", " | ".join(cells), "|")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reduced", action="store_true", help="a miniature, which a CPU can run")
    is_reduced, started = parser.parse_args().reduced, time.perf_counter()
    size = stand_in.REDUCED if is_reduced else stand_in.BASE
    # Both sides get one card, and each has it to itself.
    card = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    os.environ.update(HF_HUB_OFFLINE="1", CUDA_VISIBLE_DEVICES=card)
    with tempfile.TemporaryDirectory() as scratch:
        setup = Setup(
            None, size.questions, scratch, None, f"{scratch}/model", is_reduced=is_reduced
        )
        training, *searches = (job for job, _, _ in _CONTESTS.values())
        jobs = ["device", "compile_all", training, "save", *searches, "parity"]
        ours = run_jobs("stand_in_jobs.py", jobs, setup)
        cpu = run_jobs("stand_in_jobs.py", ["on_cpu"], setup, JAX_PLATFORMS="cpu")["on_cpu"]
        verdicts, device = checks(setup, ours, cpu), ours["device"]
        print(f"On {device['name']}, in {device['dtype']}:\n")
        for finding, has_passed in verdicts.items():
            print("ok    " if has_passed else "FAILED", finding, flush=True)
        peers = {}
        if importlib.util.find_spec("torch"):
            setup = setup._replace(has_bfloat16=device["dtype"] == "bfloat16")
            jobs = list(dict.fromkeys(peer for _, peer, _ in _CONTESTS.values()))
            peers = run_jobs("peers.py", ["torch_device", *jobs], setup)
            print(f"\nPyTorch ran on {peers['torch_device']['name']}.")
    print()
    print_table(ours, peers)
    seconds = size.questions / ours["parse:paper"]["rate"]
    print(f"\n{size.questions} questions took {seconds:.1f} s with `paper`.")
    print("The model knows them by heart, so a real one scores more hypotheses for each.")
    whole, compiling = time.perf_counter() - started, ours["compile_all"]["seconds"]
    print(f"The check took {whole:.0f} s, of which compiling took {compiling:.0f}.")
    return 0 if all(verdicts.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
