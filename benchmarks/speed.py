"""Times qdmr_jax beside transformers (PyTorch) and CTranslate2 (int8).

    python benchmarks/speed.py BREAK_DIR [--questions 384] [--only greedy,fast] [--plot FILE]

Each measurement runs alone, in a process of its own, on the accelerator if there is one.
Without the data or the Hub, use gpu_check.py.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from workload import Setup, run_alone, run_jobs

_BACKBONE = "facebook/bart-base"


class Contest(NamedTuple):
    ours: str  # a function in ours.py, and its argument
    peers: tuple[str, ...]  # likewise in peers.py
    unit: str


CONTESTS = {
    "train": Contest("train", ("pytorch_train",), "examples/s"),
    "train_lora": Contest("train:lora", (), "examples/s"),
    "greedy": Contest("parse:greedy:base:low", ("ctranslate2:1", "pytorch:1"), "questions/s"),
    "fast": Contest("parse:fast:base:low", ("ctranslate2:5", "pytorch:5"), "questions/s"),
    "paper": Contest("parse:paper:base:low", ("pytorch:5",), "questions/s"),
    "one": Contest("parse_singly:fast", ("ctranslate2_singly:5",), "questions/s"),
    "small_fast": Contest("parse:fast:small:low", ("ctranslate2:5",), "questions/s"),
    "small_one": Contest("parse_singly:fast:small", ("ctranslate2_singly:5",), "questions/s"),
}
_SEARCHES = ("greedy", "fast", "paper")


class Bench:
    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.measured: dict[str, dict[str, float]] = {}

    def measure(self, script: str, job: str) -> dict[str, float]:
        if job not in self.measured:
            self.measured |= run_jobs(script, [job], self.setup)
        return self.measured[job]

    def print_contests(self, names: list[str]) -> None:
        machine = self.measure("ours.py", "product_rate")
        peak = machine["gflops"]
        self.setup = self.setup._replace(has_bfloat16=bool(machine["has_bfloat16"]))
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
                    "" if "small" in name else f"{found['rate'] * found['gflop'] / peak:.0%}",
                    f"{found['first_call']:.0f}",
                    f"{found['memory']:.1f}",
                )
                print("|", " | ".join(cells), "|", flush=True)

    def plot(self, path: Path) -> None:
        """LF-EM against speed, on the same questions, for every shipped model and search."""
        figure = Figure(figsize=(8, 3.2), layout="constrained")
        for axes, level in zip(figure.subplots(1, 2), ("low", "high"), strict=True):
            for size, colour in {"base": "C0", "small": "C1"}.items():
                for search, marker in zip(_SEARCHES, "^ox", strict=True):
                    found = self.measure("ours.py", f"parse:{search}:{size}:{level}")
                    rate, score = found["rate"], 100 * found["logical_form_em"]
                    style: dict[str, Any] = {
                        "markersize": 9,
                        "fillstyle": "none",
                        "label": f"{size}, {search}",
                    }
                    axes.plot(rate, score, colour + marker, **style)
                    print(f"{level} {size} {search}: {rate:.1f} a second, LF-EM {score:.1f}")
            axes.set(xlabel="questions a second", ylabel="LF-EM", title=f"{level} level")
            axes.set(xlim=(0, None), ylim=(30, 70))
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
        figure.savefig(path, dpi=100)

    def print_start_up(self) -> None:
        command = [str(Path(sys.executable).with_name("qdmr-jax")), "parse", "Which cubes are red?"]
        command += [f"--model={self.setup.model}"] if self.setup.model else []
        first, second = (
            run_alone(command, Path(self.setup.scratch, "unused"))[1] for _ in range(2)
        )
        print(f"\n`qdmr-jax parse` takes {first:.1f} s the first time and {second:.1f} s after.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds QDMR/")
    parser.add_argument("--questions", type=int, default=384, help="spread evenly over dev")
    parser.add_argument("--only", default=",".join([*CONTESTS, "start_up"]))
    parser.add_argument("--model", help="a model folder, in place of the shipped model")
    parser.add_argument("--plot", type=Path, help="a picture of accuracy against speed")
    args = parser.parse_args()
    names = args.only.split(",")
    if unknown := set(names) - {*CONTESTS, "start_up"}:
        parser.error(f"unknown work: {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Setup(str(args.data), args.questions, scratch, _BACKBONE, args.model))
        bench.print_contests([name for name in names if name in CONTESTS])
        if args.plot:
            bench.plot(args.plot)
        if "start_up" in names:
            bench.print_start_up()


if __name__ == "__main__":
    main()
