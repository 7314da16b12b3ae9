"""The report on a set of runs: one HTML file that needs nothing else."""

from qdmr_jax.training.runs import Groups, differing_settings
from qdmr_jax.viz.pages import templates
from qdmr_jax.viz.report_page.comparison import latex, markdown, score_table
from qdmr_jax.viz.report_page.plots import plots


def render(groups: Groups) -> str:
    scores, differences = score_table(groups), differing_settings(groups)
    settings = [["Run", *differences], *zip(groups, *differences.values(), strict=True)]
    runs = [["Workdir", "Seed", "Last step", "Best step", "State"]] + [
        [
            run.workdir.name,
            run.seed,
            run.metrics[-1]["step"],
            run.best.get("step", "n/a"),
            "finished" if run.is_finished else "unfinished",
        ]
        for group in groups.values()
        for run in group
    ]
    template = templates("report_page").get_template("page.html")
    return template.render(
        scores=scores,
        listings={"Markdown": markdown(scores), "LaTeX": latex(scores)},
        plots=plots(groups),
        settings=settings if differences else None,
        runs=runs,
    )
