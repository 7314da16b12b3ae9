"""Learning curves and the length plot (the paper's Figure 3), as SVG."""

import collections
import io
import itertools
import textwrap
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from qdmr_jax.io.printable import printable
from qdmr_jax.training.runs import Groups, RunResult
from qdmr_jax.viz.report_page.comparison import SCORES, scored

Points = Mapping[int, float]

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, in the reader's fonts
    "svg.hashsalt": "report",  # the same runs give the same file
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MOST_MARKERS = 30


def _plot(
    groups: Groups, points_of: Callable[[RunResult], Points], x_label: str, y_label: str
) -> str | None:
    """Each group's mean over seeds, in a band of one standard deviation. None if it is empty."""
    figure = Figure(figsize=(7, 3.6))
    axes = figure.subplots()
    styles = itertools.cycle(itertools.product(("-", "--", ":", "-."), range(10)))
    lines, labels = [], []
    for (name, runs), (dashes, colour) in zip(groups.items(), styles, strict=False):
        values = collections.defaultdict(list)
        for x, y in itertools.chain.from_iterable(points_of(run).items() for run in runs):
            values[x].append(y)
        if not (xs := sorted(values)):
            continue
        mean = np.array([np.mean(values[x]) for x in xs])
        spread = np.array([np.std(values[x], ddof=1) if len(values[x]) > 1 else 0 for x in xs])
        marker = "o" if len(xs) <= _MOST_MARKERS else ""
        lines += axes.plot(xs, mean, f"C{colour}", linestyle=dashes, marker=marker, markersize=4)
        axes.fill_between(xs, mean - spread, mean + spread, color=f"C{colour}", alpha=0.15, lw=0)
        labels.append(textwrap.fill(printable(name), 90))
    if not lines:
        return None
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(alpha=0.25)
    legend = axes.legend(
        lines, ["name"] * len(lines), loc="upper left", bbox_to_anchor=(0, -0.17), frameon=False
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(label)  # given to `legend`, one that starts with _ may be dropped
    svg = io.StringIO()
    no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(svg, format="svg", bbox_inches="tight", metadata=no_metadata)
    return "<svg" + svg.getvalue().partition("<svg")[2]


def _curve(key: str, scale: float) -> Callable[[RunResult], Points]:
    return lambda run: {line["step"]: scale * line[key] for line in run.metrics if key in line}


def _by_length(run: RunResult) -> Points:
    lengths = run.best.get("by_steps", {})
    return {int(steps): 100 * scores["logical_form_em"] for steps, scores in lengths.items()}


def plots(groups: Groups) -> dict[str, str]:
    """The title and the SVG of each plot whose figures the runs have logged."""
    counted = {name: scored(runs) for name, runs in groups.items()}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws them
        drawn = {"Training loss": _plot(groups, _curve("loss", 1), "training step", "loss")}
        losses = _curve("validation_loss", 1)
        drawn["Validation loss"] = _plot(groups, losses, "training step", "loss")
        for key in ("logical_form_em", "logical_form_accuracy", "bleu_4"):
            title, label = f"Validation {SCORES[key]}", f"{SCORES[key]} (%)"
            drawn[title] = _plot(groups, _curve(key, 100), "training step", label)
        drawn["LF-EM by length, at the best checkpoint"] = _plot(
            counted, _by_length, "steps in the gold decomposition", "LF-EM (%)"
        )
    return {title: svg for title, svg in drawn.items() if svg}
