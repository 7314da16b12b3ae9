"""The figures of `evaluate` and `compare`, as text for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from qdmr_jax.io.printable import printable
from qdmr_jax.metrics import steps


def report(
    result: dict[str, Any], names: Sequence[str], breakdowns: Sequence[str], pairing: Sequence[str]
) -> str:
    """The means, the comparison if there is one, the chosen breakdowns, and notes."""
    means = [[n, f"{result[n]:.4f}", _interval(result["intervals"][n], ".4f")] for n in names]
    parts = [_table([f"{result['rows']} rows", "mean", "95% interval"], means)]
    notes = [*pairing, *_notes(result, "predictions")]
    if "baseline" in result:
        header = ["against the baseline", "baseline", "difference", "95% interval", "p"]
        rows = [
            [name, f"{result['baseline'][name]:.4f}", *_test_cells(test)]
            for name, test in result["comparison"].items()
        ]
        parts.append(_table(header, rows))
        notes += _notes(result["baseline"], "baseline predictions")
    for breakdown in breakdowns:
        rows = [
            [printable(group), str(figures["rows"]), *(_figure(figures[name]) for name in names)]
            for group, figures in result["breakdowns"][breakdown].items()
        ]
        parts.append(_table([breakdown, "rows", *names], rows))
    if "tagger" in result:
        notes.append(f"Tagger: {result['tagger']}")
    return "\n\n".join(filter(None, [*parts, "\n".join(dict.fromkeys(notes))]))


def comparison_report(
    result: dict[str, Any], names: Sequence[str], pairing: Mapping[str, str]
) -> str:
    """A table of the systems on all rows, one for each group of a breakdown, and notes."""
    systems = result["systems"]
    parts = [_systems_table("", systems, names)]
    for breakdown, groups in result["breakdowns"].items():
        for group, figures in groups.items():
            parts.append(_systems_table(f"{breakdown} {group}: ", figures["systems"], names))
    notes = []
    for system, figures in systems.items():
        notes.append(f"The rows of {system} were {pairing[system]}.")
        notes += _notes(figures, f"predictions of {system}")
    notes.append(
        "A difference is a system's mean less the other's. No p is corrected for many tests."
    )
    notes += {f"Tagger: {figures['tagger']}" for figures in systems.values() if "tagger" in figures}
    return "\n\n".join([*parts, "\n".join(map(printable, dict.fromkeys(notes)))])


def _systems_table(title: str, systems: dict[str, Any], names: Sequence[str]) -> str:
    count = next(iter(systems.values()))["rows"]
    header = [printable(f"{title}{count} rows"), "system", "mean", "95% interval"]
    header += ["against", "difference", "95% interval", "p"]
    rows = []
    for name in names:
        lines = [
            line for system in systems for line in _system_lines(system, systems[system], name)
        ]
        rows += [[name if at == 0 else "", *line] for at, line in enumerate(lines)]
    return _table(header, rows, text_columns=(0, 1, 4))


def _system_lines(system: str, figures: dict[str, Any], name: str) -> Iterator[list[str]]:
    own = [printable(system), _figure(figures[name])]
    own.append(_interval(figures["intervals"].get(name, ()), ".4f"))
    tests = [
        [printable(other), *_test_cells(tests[name])]
        for other, tests in figures["against"].items()
        if name in tests
    ]
    for at, test in enumerate(tests or [[""] * 4]):
        yield (own if at == 0 else [""] * 3) + test


def _test_cells(test: dict[str, Any]) -> list[str]:
    interval = _interval(test["interval"], "+.4f")
    return [f"{test['difference']:+.4f}", interval, f"{test['p_value']:.4f}"]


def _notes(result: dict[str, Any], what: str) -> list[str]:
    limits = f"{steps.MAX_STEPS} steps or {steps.MAX_CHARACTERS} characters"
    notes = {
        "empty_predictions": f"Empty {what}, scored as misses",
        "oversized_predictions": f"Misses among the {what} for having over {limits}",
        "rows_without_sub_questions": "Gold rows with no sub-questions, left out of BLEU and ROUGE",
        "ged_upper_bounds": f"GED is an upper bound for this many {what}",
    }
    return [f"{note}: {result[key]}" for key, note in notes.items() if result.get(key)]


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"


def _interval(ends: Sequence[float], style: str) -> str:
    return " to ".join(format(end, style) for end in ends)


def _table(header: list[str], rows: list[list[str]], text_columns: Sequence[int] = (0,)) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    styles = [f"{'<' if at in text_columns else '>'}{width}" for at, width in enumerate(widths)]
    return "\n".join("  ".join(map(format, row, styles)).rstrip() for row in [header, *rows])
