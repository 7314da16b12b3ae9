"""The paper's Table 2 and Figure 3, from each system's verdicts on dev.

    python benchmarks/compare_systems.py BREAK_DIR/QDMR/dev.csv [--add NAME ROWS] [--plot PICTURE]

ROWS is what `qdmr-jax evaluate --per-row` wrote. It is kept in verdicts/NAME.json, as a digit for
each dev row, so that a new system can be paired with the others without training them again.
"""

import argparse
import csv
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from qdmr_jax.io.tables import read_rows
from qdmr_jax.metrics.uncertainty import bootstrap_intervals, paired_p_values

VERDICTS = Path(__file__).parent / "verdicts"
METRICS = {"exact_match": "EM", "normalized_exact_match": "NormEM", "logical_form_em": "LF-EM"}
# Any other system, GROUP-NAME, is paired with GROUP-control.
BASELINES = {
    "bart-greedy": [],
    "bart-flat": ["bart-greedy"],
    "ours-greedy": ["bart-greedy"],
    "ours-flat": ["ours-greedy", "bart-flat"],
    "ours-fast": ["ours-greedy", "ours-flat", "bart-flat"],
    "second_seed-bart-greedy": ["bart-greedy"],
    "second_seed-ours-greedy": ["ours-greedy", "second_seed-bart-greedy"],
}
PLOTTED = {"bart-flat": "BART, beam 5", "ours-greedy": "ours, greedy", "ours-fast": "ours, 5 x 5"}
SHORTEST, LONGEST = 2, 10  # few golds lie beyond, so they join these groups


def add(name: str, per_row: Path, ids: list[str | None]) -> None:
    with per_row.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    if [row["question_id"] for row in rows] != ids:
        raise SystemExit(f"{per_row} was not scored against this gold file")
    digits = {metric: "".join(f"{float(row[metric]):.0f}" for row in rows) for metric in METRICS}
    (VERDICTS / f"{name}.json").write_text(json.dumps(digits, indent=1) + "\n", encoding="utf-8")


def load(path: Path) -> np.ndarray:
    """[rows, metrics]: 100 where the system is right, and 0 where it is wrong."""
    digits = json.loads(path.read_bytes())
    return 100 * np.array([list(digits[metric]) for metric in METRICS], dtype=float).T


def print_scores(systems: dict[str, np.ndarray]) -> None:
    print("system", *METRICS.values(), sep=" | ")
    for name, scores in systems.items():
        columns = zip(scores.mean(axis=0), *bootstrap_intervals(scores).T, strict=True)
        print(name, *("{:.1f} ({:.1f}-{:.1f})".format(*column) for column in columns), sep=" | ")


def baselines_of(name: str) -> list[str]:
    return BASELINES.get(name, [f"{name.partition('-')[0]}-control"])


def print_differences(systems: dict[str, np.ndarray]) -> None:
    print("\ndifference", *METRICS.values(), sep=" | ")
    for name, scores in systems.items():
        for baseline in filter(systems.__contains__, baselines_of(name)):
            gains = scores - systems[baseline]
            tests = *bootstrap_intervals(gains).T, paired_p_values(gains)
            columns = zip(gains.mean(axis=0), *tests, strict=True)
            cells = ("{:+.1f} ({:+.1f} to {:+.1f}), p = {:.4f}".format(*each) for each in columns)
            print(f"{name} less {baseline}", *cells, sep=" | ")


def print_gain_by_length(systems: dict[str, np.ndarray], lengths: np.ndarray) -> None:
    print("\nsteps | rows | LF-EM of ours-fast less bart-flat")
    gains = (systems["ours-fast"] - systems["bart-flat"])[:, -1:]
    bands = {"1-3": lengths <= 3, "4-6": (lengths > 3) & (lengths <= 6), "7 or more": lengths > 6}
    for name, rows in bands.items():
        [(low, high)] = bootstrap_intervals(gains[rows])
        print(f"{name} | {rows.sum()} | {gains[rows].mean():+.1f} ({low:+.1f} to {high:+.1f})")


def plot_by_length(systems: dict[str, np.ndarray], lengths: np.ndarray, picture: Path) -> None:
    groups, ticks = lengths.clip(SHORTEST, LONGEST), range(SHORTEST, LONGEST + 1)
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    print("\nLF-EM by steps", *ticks, sep=" | ")
    for name, label in PLOTTED.items():
        scores = [systems[name][groups == steps, -1].mean() for steps in ticks]
        axes.plot(ticks, scores, marker="o", markersize=4, label=label)
        print(name, *(f"{score:.1f}" for score in scores), sep=" | ")
    axes.set_xticks(ticks, [f"≤{SHORTEST}", *map(str, ticks[1:-1]), f"≥{LONGEST}"])
    axes.set(xlabel="steps in the gold decomposition", ylabel="LF-EM (%)", ylim=(0, None))
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(picture, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gold")
    parser.add_argument("--add", nargs=2, metavar=("NAME", "ROWS"))
    parser.add_argument("--plot", type=Path, metavar="PICTURE")
    args = parser.parse_args()
    gold = list(read_rows(args.gold, ["decomposition"]))
    if args.add:
        add(args.add[0], Path(args.add[1]), [row.question_id for row in gold])
    systems = {path.stem: load(path) for path in sorted(VERDICTS.glob("*.json"))}
    print_scores(systems)
    print_differences(systems)
    if args.plot:
        lengths = np.array([(row.decomposition or "").count(";") + 1 for row in gold])
        print_gain_by_length(systems, lengths)
        plot_by_length(systems, lengths, args.plot)


if __name__ == "__main__":
    main()
