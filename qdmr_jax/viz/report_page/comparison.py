"""The table of means and spreads over seeds, as cells, as Markdown and as LaTeX."""

import itertools
import re
import statistics
from collections.abc import Sequence

from qdmr_jax.io.printable import printable
from qdmr_jax.training.runs import Groups, RunResult

Table = list[list[str]]  # the header, then the rows

SCORES = {
    "exact_match": "EM",
    "logical_form_em": "LF-EM",
    "logical_form_accuracy": "LF accuracy",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
}

_LATEX = str.maketrans(
    {
        # The braces keep TeX from joining -- or ,, and from reading [ or * as part of a command.
        **{character: f"{{{character}}}" for character in "-,[]*"},
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
        "±": r"$\pm$",
    }
)


def _mean_and_spread(fractions: Sequence[float]) -> str:
    if not fractions:
        return "n/a"
    mean = f"{100 * statistics.mean(fractions):.1f}"
    return mean if len(fractions) == 1 else f"{mean} ± {100 * statistics.stdev(fractions):.1f}"


def scored(runs: Sequence[RunResult]) -> list[RunResult]:
    """The runs that count. One that is under way would pull the mean down."""
    return [run for run in runs if run.is_finished and run.best]


def score_table(groups: Groups) -> Table:
    keys = [
        key for key in SCORES if any(key in run.best for run in itertools.chain(*groups.values()))
    ]
    table = [["Run", "Split", "Seeds", *(SCORES[key] for key in keys)]]
    for name, runs in groups.items():
        counted = scored(runs)
        seeds = str(len(runs)) if len(counted) == len(runs) else f"{len(counted)} of {len(runs)}"
        scores = ([run.best[key] for run in counted if key in run.best] for key in keys)
        split = str(runs[0].settings.get("eval.split", "dev"))
        table.append([printable(name), split, seeds, *map(_mean_and_spread, scores)])
    return table


def markdown(table: Table) -> str:
    def escape(cell: str) -> str:
        return re.sub(r"[\\`*_{}\[\]<>|~&$!#:@]", r"\\\g<0>", cell)

    header, *rows = ([escape(cell) for cell in row] for row in table)
    alignment = ["---", "---", *["---:"] * (len(header) - 2)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, alignment, *rows))


def latex(table: Table) -> str:
    header, *rows = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in table)
    opening = rf"\begin{{tabular}}{{ll{'r' * (len(table[0]) - 2)}}}"
    return "\n".join(
        [opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""]
    )
