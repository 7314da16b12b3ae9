"""qdmr-jax compare: several systems' scores on one gold file, with paired tests."""

import argparse
import contextlib
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qdmr_jax.cli.file_arguments import check_outputs
from qdmr_jax.cli.score_tables import comparison_report
from qdmr_jax.cli.scoring_input import add_scoring_arguments, read_task
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import atomic_text
from qdmr_jax.metrics.scoring import LF_EM
from qdmr_jax.tasks.qdmr.evaluation import Evaluation, Scored

_PICTURES = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "systems",
        nargs="+",
        metavar="[NAME=]FILE",
        help="each system's predictions; the others are tested against the first",
    )
    add_scoring_arguments(parser)
    parser.add_argument(
        "--all-pairs", action="store_true", help="test each against every earlier one"
    )
    parser.add_argument(
        "--plot", metavar="FILE", help=f"draw LF-EM by number of steps: {', '.join(_PICTURES)}"
    )


def run(args: argparse.Namespace) -> int:
    paths = _named_paths(args.systems)
    check_outputs({"--output": args.output, "--plot": args.plot}, {"--gold": args.gold, **paths})
    evaluation, files = read_task(args, list(paths.values()), allows_gaps=True)
    if args.plot is not None:
        _check_plot(Path(args.plot), evaluation)
    predictions = dict(zip(paths, files, strict=True))
    first = next(iter(paths))
    pairs = [pair for pair in itertools.combinations(paths, 2) if args.all_pairs or first in pair]
    # Opened first, so that a bad path costs no scoring time.
    with contextlib.nullcontext() if args.output is None else atomic_text(args.output) as output:
        scored = {name: evaluation.score(file.rows) for name, file in predictions.items()}
        result = _figures(evaluation, scored, pairs)
        for name, file in predictions.items():
            result["systems"][name] |= {"file": paths[name], "paired_by": file.paired_by}
        result["breakdowns"] = {by: _breakdown(evaluation, scored, pairs, by) for by in args.by}
        if output:
            print(json.dumps(result, indent=2), file=output)
    notes = {name: file.note for name, file in predictions.items()}
    print(comparison_report(result, evaluation.names, notes))
    if args.plot is not None:
        from qdmr_jax.viz.steps_plot import save_steps_plot  # Matplotlib is slow to load.

        groups = result["breakdowns"].get("steps") or _breakdown(evaluation, scored, [], "steps")
        save_steps_plot(groups, args.plot)
    return 0


def _check_plot(path: Path, evaluation: Evaluation) -> None:
    if LF_EM not in evaluation.names:
        raise InputError(f"--plot draws {LF_EM}; give a BREAK gold file, and that metric")
    if path.suffix.lower() not in _PICTURES:
        raise InputError(f"cannot tell the format of {path}; use one of {', '.join(_PICTURES)}")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no such folder; choose another path")


def _named_paths(arguments: Sequence[str]) -> dict[str, str]:
    """A system without a name gets its file's, or the whole path if two files share a name."""
    if len(arguments) < 2:
        raise InputError("give two or more files to compare; `qdmr-jax evaluate` scores one")
    stems = [Path(argument.removesuffix(".gz")).stem for argument in arguments]
    paths: dict[str, str] = {}
    for argument, stem in zip(arguments, stems, strict=True):
        name, _, path = argument.partition("=")
        if not (name and path) or Path(argument).exists():  # A sweep's folders have = in them.
            name, path = stem if stems.count(stem) == 1 else argument, argument
        if name in paths:
            raise InputError(f"two systems are called {name}; write each as NAME=FILE")
        paths[name] = path
    return paths


def _figures(
    evaluation: Evaluation, scored: Mapping[str, Scored], pairs: Sequence[tuple[str, str]]
) -> dict[str, Any]:
    tests: dict[str, dict[str, Any]] = {name: {} for name in scored}
    for baseline, name in pairs:
        tests[name][baseline] = evaluation.compare(scored[name], scored[baseline])
    return {"systems": {name: scored[name].summary | {"against": tests[name]} for name in scored}}


def _breakdown(
    evaluation: Evaluation, scored: Mapping[str, Scored], pairs: Sequence[tuple[str, str]], by: str
) -> dict[str, Any]:
    return {
        group: _figures(evaluation, {n: evaluation.part(s, rows) for n, s in scored.items()}, pairs)
        for group, rows in evaluation.groups(by).items()
    }
