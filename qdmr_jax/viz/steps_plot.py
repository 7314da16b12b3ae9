"""Each system's LF-EM by the gold's number of steps (the paper's Figure 3), for `compare`."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from qdmr_jax.errors import InputError
from qdmr_jax.io.printable import printable

_METRIC = "logical_form_em"


def steps_figure(groups: Mapping[str, Any]) -> Figure:
    """`groups` is the breakdown by steps. A band is a 95% interval."""
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    steps = [int(group.rstrip("+")) for group in groups]
    names = list(next(iter(groups.values()))["systems"])
    for name in names:
        found = [group["systems"][name] for group in groups.values()]
        (line,) = axes.plot(steps, [100 * each[_METRIC] for each in found], "o-", markersize=4)
        ends = 100 * np.array([each["intervals"][_METRIC] for each in found])
        axes.fill_between(steps, ends[:, 0], ends[:, 1], color=line.get_color(), alpha=0.12, lw=0)
    axes.set_xticks(steps, list(groups))
    axes.set(xlabel="steps in the gold decomposition", ylabel="LF-EM (%)", ylim=(0, None))
    axes.grid(alpha=0.25)
    legend = axes.legend(axes.lines, ["name"] * len(names), frameon=False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=printable(name), parse_math=False)  # `legend` may drop one that opens with _
    return figure


def save_steps_plot(groups: Mapping[str, Any], path: str) -> None:
    try:
        with matplotlib.rc_context({"text.usetex": False}):
            steps_figure(groups).savefig(path, dpi=110)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose another path") from None
