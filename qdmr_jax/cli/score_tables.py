"""The evaluate command's figures as text for the terminal."""

from collections.abc import Sequence
from typing import Any

from qdmr_jax.io.printable import printable
from qdmr_jax.metrics import steps


def report(result: dict[str, Any], names: Sequence[str], breakdowns: Sequence[str]) -> str:
    """The means, the comparison if there is one, the chosen breakdowns, and notes."""
    means = [[n, f"{result[n]:.4f}", _interval(result["intervals"][n], ".4f")] for n in names]
    parts = [_table([f"{result['rows']} rows", "mean", "95% interval"], means)]
    notes = _notes(result, "predictions")
    if "baseline" in result:
        header = ["against the baseline", "baseline", "difference", "95% interval", "p"]
        rows = [
            [
                name,
                f"{result['baseline'][name]:.4f}",
                f"{test['difference']:+.4f}",
                _interval(test["interval"], "+.4f"),
                f"{test['p_value']:.4f}",
            ]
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


def _table(header: list[str], rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(header, *rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
        for name, *cells in [header, *rows]
    )
