"""The report's tables: means and spreads over seeds, and differences from a control."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from qdmr_jax.io.printable import printable
from qdmr_jax.metrics.across_seeds import difference
from qdmr_jax.storage.decoded import Decoded
from qdmr_jax.training.runs import Groups, RunResult
from qdmr_jax.viz.report_page.markup import Section

SCORES = {
    "exact_match": "EM",
    "normalized_exact_match": "Norm. EM",
    "logical_form_em": "LF-EM",
    "sari": "SARI",
    "ged": "GED",
    "logical_form_accuracy": "LF accuracy",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
}
_LEAST_P = 0.001
_FEW_ROWS = 50

Seeds = Sequence[Decoded]  # of one group, all on the same rows


def sections(groups: Groups, control: str | None) -> list[Section]:
    """`control` is None if no run has predictions, and there are only the validation scores."""
    if control is None:
        return [_validation(groups)]
    decoded = {name: _alike(run.decoded for run in runs) for name, runs in groups.items()}
    files = dict.fromkeys(file for runs in groups.values() for run in runs for file in run.on_files)
    on_files = {
        file: {name: _alike(run.on_files.get(file) for run in groups[name]) for name in groups}
        for file in files
    }
    differences = []
    for file, found in {"": decoded, **on_files}.items():
        others = {name: seeds for name, seeds in found.items() if seeds and name != control}
        if others and found[control]:
            title = f"Differences from {control}" + f" on {file}" * bool(file)
            differences.append(_differences(printable(title), others, found[control]))
    overviews = _overviews(decoded, on_files) if files else []
    return [*overviews, _results(groups, decoded), *differences, _validation(groups)]


def scored(runs: Sequence[RunResult]) -> list[RunResult]:
    """The runs that count. One that is under way would pull the mean down."""
    return [run for run in runs if run.is_finished and run.best]


def _alike(decoded: Iterable[Decoded | None]) -> Seeds:
    found = list(filter(None, decoded))
    return [seed for seed in found if seed.rows_digest == found[0].rows_digest]


def _label(key: str) -> str:
    return printable(SCORES.get(key, key))


def _count(counted: Sequence[object], runs: Sequence[RunResult]) -> str:
    return str(len(runs)) if len(counted) == len(runs) else f"{len(counted)} of {len(runs)}"


def _mean_and_spread(key: str, seeds: Iterable[Mapping[str, float]]) -> str:
    if not (fractions := [scores[key] for scores in seeds if key in scores]):
        return "n/a"
    mean = f"{100 * statistics.mean(fractions):.1f}"
    return mean if len(fractions) == 1 else f"{mean} ± {100 * statistics.stdev(fractions):.1f}"


def _validation(groups: Groups) -> Section:
    logged = {key for runs in groups.values() for run in runs for key in run.best}
    keys = [key for key in SCORES if key in logged]
    table = [["Run", "Split", "Seeds", *map(_label, keys)]]
    for name, runs in groups.items():
        best, split = [run.best for run in scored(runs)], runs[0].settings.get("eval.split", "dev")
        cells = (_mean_and_spread(key, best) for key in keys)
        table.append([printable(name), str(split), _count(best, runs), *cells])
    notes = [
        "Percentages at each finished run's best checkpoint, on the rows that chose it, as the "
        "mean over seeds ± the sample standard deviation.",
        "Scores are not comparable with the paper's unless the runs had all of its training rows "
        "and all of dev.",
    ]
    return Section("Validation", table, notes)


def _results(groups: Groups, decoded: Mapping[str, Seeds]) -> Section:
    every = [seed for seeds in decoded.values() for seed in seeds]
    keys = list(dict.fromkeys(key for seed in every for key in seed.scores))
    table = [["Run", "Split", "Search", "Rows", "Seeds", *map(_label, keys)]]
    for name, seeds in decoded.items():
        how = ["n/a"] * 3
        if seeds:
            how = [seeds[0].split, seeds[0].request["search"], str(seeds[0].rows)]
        cells = (_mean_and_spread(key, (seed.scores for seed in seeds)) for key in keys)
        table.append([printable(name), *how, _count(seeds, groups[name]), *cells])
    notes = [
        "Percentages from each run's best checkpoint, as the mean over seeds ± the sample "
        "standard deviation."
    ]
    if "ged" in keys:
        notes.append("A lower GED is better.")
    if reused := [name for name, seeds in decoded.items() if seeds and seeds[0].rows_validated]:
        notes.append(f"Rows of the split also chose the checkpoint of {_listed(reused)}.")
    if apart := [name for name, seeds in decoded.items() if seeds and seeds[0].caveat]:
        notes.append(
            f"The paper had other training rows, so is not comparable with {_listed(apart)}."
        )
    if any(len(seeds) < len(groups[name]) for name, seeds in decoded.items()):
        notes.append("A run with no predictions is left out. Its command, run again, makes them.")
    return Section("Results", table, notes, text_columns=3)


def _overviews(
    decoded: Mapping[str, Seeds], on_files: Mapping[str, Mapping[str, Seeds]]
) -> list[Section]:
    """Every split side by side. Runs share a table if they share their first metric."""
    kinds: dict[str, dict[str, Seeds]] = {}
    for name, seeds in decoded.items():
        if seeds and seeds[0].scores:
            kinds.setdefault(next(iter(seeds[0].scores)), {})[name] = seeds
    return [_overview(kind, on_files) for kind in kinds.values()]


def _overview(runs: Mapping[str, Seeds], on_files: Mapping[str, Mapping[str, Seeds]]) -> Section:
    firsts = [seeds[0] for seeds in runs.values()]
    keys = [key for key in firsts[0].scores if all(key in first.scores for first in firsts)]
    splits = {" or ".join(dict.fromkeys(first.split for first in firsts)): runs, **on_files}
    shown = {split: found for split, found in splits.items() if any(map(found.get, runs))}

    def cell(seeds: Seeds, wanted: int) -> str:
        means = " / ".join(_mean_and_spread(key, (seed.scores for seed in seeds)) for key in keys)
        return f"{means} ({len(seeds)} of {wanted})" if 0 < len(seeds) != wanted else means

    table = [["Run", "Seeds", *map(printable, shown)]]
    for name, seeds in runs.items():
        cells = (cell(found[name], len(seeds)) for found in shown.values())
        table.append([printable(name), str(len(seeds)), *cells])
    notes = ["Percentages, as the mean over seeds ± the sample standard deviation."]
    if any(first.caveat for first in firsts):
        notes.append("The paper had other training rows, so its figures are not comparable.")
    return Section(" / ".join(map(_label, keys)), table, notes, text_columns=1)


def _listed(names: Iterable[str]) -> str:
    return printable("; ".join(names))


def _test_cells(key: str, variant: Seeds, control: Seeds) -> list[str]:
    sides = (np.array([seed.contributions[key] for seed in side]) for side in (variant, control))
    found = difference(*sides)
    p_value = f"{found.p_value:.3f}" if found.p_value >= _LEAST_P else f"< {_LEAST_P}"
    counted = "seeds and rows" if found.counts_seeds else "rows only"
    return [counted, _points(found.mean), " to ".join(map(_points, found.interval)), p_value]


def _points(fraction: float) -> str:
    return f"{100 * fraction:+z.1f}"


def _differences(title: str, others: Mapping[str, Seeds], control: Seeds) -> Section:
    table = [["Run", "Metric", "Test counts", "Difference", "95% interval", "p"]]
    unpaired = []
    for name, seeds in others.items():
        keys = [key for key in seeds[0].scores if key in control[0].scores]
        if not keys or seeds[0].rows_digest != control[0].rows_digest or seeds[0].rows < 2:
            unpaired.append(name)
            continue
        table += [[printable(name), _label(key), *_test_cells(key, seeds, control)] for key in keys]
    notes = [
        "A difference is the run's mean less the control's, in points.",
        "The interval and the two-sided p allow for the choice of rows and of seeds, and take the "
        "seeds of both sides to vary alike. No p allows for the other tests.",
    ]
    if any(row[2] == "rows only" for row in table):
        notes.append(
            "With one seed on each side, a test compares two models and not two recipes, and "
            "overstates the evidence. Train more seeds."
        )
    if control[0].rows < _FEW_ROWS:
        notes.append(f"On only {control[0].rows} rows the tests are rough, and p may be too small.")
    if unpaired:
        notes.append(
            f"There is no test for {_listed(unpaired)}. A test needs a metric that the control "
            "has, on the same two or more rows."
        )
    return Section(title, table, notes, text_columns=3)
