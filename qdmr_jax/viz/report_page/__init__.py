"""The report on a set of runs: one HTML file that needs nothing else."""

from collections.abc import Sequence

from qdmr_jax.training.runs import Groups, RunResult, differing_settings
from qdmr_jax.viz.pages import templates
from qdmr_jax.viz.report_page.markup import Section, latex, markdown


def _state(run: RunResult) -> str:
    if run.is_decoding:
        return "not yet decoded"
    return "finished" if run.is_finished else "unfinished"


def render(groups: Groups, sections: Sequence[Section]) -> str:
    from qdmr_jax.viz.report_page.plots import plots  # Matplotlib is slow to import

    differences = differing_settings(groups)
    settings = [["Run", *differences], *zip(groups, *differences.values(), strict=True)]
    runs = [["Workdir", "Seed", "Last step", "Best step", "State"]] + [
        [
            run.workdir.name,
            run.seed,
            run.metrics[-1]["step"],
            run.best.get("step", "n/a"),
            _state(run),
        ]
        for group in groups.values()
        for run in group
    ]
    template = templates("report_page").get_template("page.html")
    return template.render(
        sections=sections,
        markups={"Markdown": markdown, "LaTeX": latex},
        plots=plots(groups),
        settings=settings if differences else None,
        runs=runs,
    )
