"""Times qdmr_jax beside transformers (PyTorch) and CTranslate2 (int8).

    python benchmarks/speed.py BREAK_DIR [--questions 384] [--only greedy,fast] [--random-weights]

Each measurement runs alone, in a process of its own, on the accelerator if there is one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent


class Contest(NamedTuple):
    ours: str  # a function in ours.py, and its argument
    peers: tuple[str, ...]  # likewise in peers.py
    unit: str


CONTESTS = {
    "train": Contest("train", ("pytorch_train",), "examples/s"),
    "train_lora": Contest("train:lora", (), "examples/s"),
    "greedy": Contest("parse:greedy", ("ctranslate2:1", "pytorch:1"), "questions/s"),
    "fast": Contest("parse:fast", ("ctranslate2:5", "pytorch:5"), "questions/s"),
    "paper": Contest("parse:paper", ("pytorch:5",), "questions/s"),
    "one": Contest("parse_singly:fast", ("ctranslate2_singly:5",), "questions/s"),
}


def run_alone(command: list[str], cache: Path) -> tuple[str, float, float]:
    """The command's output, its seconds, and its peak memory in GB."""
    started, env = time.perf_counter(), os.environ | {"QDMR_JAX_CACHE": str(cache)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return output, time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.scratch = scratch
        self.setup = {
            "data": str(args.data),
            "questions": args.questions,
            "scratch": str(scratch),
            "backbone": "facebook/bart-base",
            "model": args.model,
        }
        self.measured: dict[str, dict[str, float]] = {}

    def measure(self, script: str, job: str) -> dict[str, float]:
        if job not in self.measured:
            print(f"running {job}", file=sys.stderr)
            command = [sys.executable, str(HERE / script), job, json.dumps(self.setup)]
            output, _, memory = run_alone(command, self.scratch / "cache")
            self.measured[job] = json.loads(output.splitlines()[-1]) | {"memory": memory}
        return self.measured[job]

    def print_contests(self, names: list[str]) -> None:
        machine = self.measure("ours.py", "product_rate")
        peak, self.setup["has_bfloat16"] = machine["gflops"], machine["has_bfloat16"]
        dtype = "bfloat16" if machine["has_bfloat16"] else "float32"
        print(f"A 1024 x 768 x 3072 product runs at {peak:.0f} GFLOP/s in {dtype}.\n")
        print("| work | by | speed | ours / theirs | of product rate | first call, s | peak GB |")
        print("|---|---|---|---|---|---|---|")
        for name in names:
            contest = CONTESTS[name]
            ours = self.measure("ours.py", contest.ours)
            peers = {peer: self.measure("peers.py", peer) for peer in contest.peers}
            for by, found in {"qdmr_jax": ours, **peers}.items():
                cells = (
                    name,
                    by,
                    f"{found['rate']:.1f} {contest.unit}",
                    "" if found is ours else f"{ours['rate'] / found['rate']:.2f}",
                    f"{found['rate'] * found['gflop'] / peak:.0%}",
                    f"{found['first_call']:.0f}",
                    f"{found['memory']:.1f}",
                )
                print("|", " | ".join(cells), "|", flush=True)

    def print_start_up(self) -> None:
        command = [str(Path(sys.executable).with_name("qdmr-jax")), "parse", "Which cubes are red?"]
        command += [f"--model={self.setup['model']}"] if self.setup["model"] else []
        first, second = (run_alone(command, self.scratch / "unused")[1] for _ in range(2))
        print(f"\n`qdmr-jax parse` takes {first:.1f} s the first time and {second:.1f} s after.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds QDMR/")
    parser.add_argument("--questions", type=int, default=384, help="spread evenly over dev")
    parser.add_argument("--only", default=",".join([*CONTESTS, "start_up"]))
    parser.add_argument("--model", help="a model folder, in place of the shipped model")
    parser.add_argument(
        "--random-weights",
        nargs="?",
        const=3000,
        type=int,
        metavar="STEPS",
        help="need no Hub: make a random BART-base, and train it until it writes graphs",
    )
    args = parser.parse_args()
    names = args.only.split(",")
    if unknown := set(names) - {*CONTESTS, "start_up"}:
        parser.error(f"unknown work: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        if args.random_weights:
            bench.setup |= {"backbone": f"{scratch}/backbone", "model": f"{scratch}/model"}
            bench.measure("peers.py", "make_random_backbone")
            bench.measure("ours.py", f"fit_random_backbone:{args.random_weights}")
        bench.print_contests([name for name in names if name in CONTESTS])
        if "start_up" in names:
            bench.print_start_up()


if __name__ == "__main__":
    main()
