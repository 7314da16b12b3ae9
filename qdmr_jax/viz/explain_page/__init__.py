"""The page of `qdmr-jax explain`: one HTML file that needs no other."""

from markupsafe import Markup

from qdmr_jax.models.transition.trace import Explanation
from qdmr_jax.models.transition.trace_actions import Prefix
from qdmr_jax.outputs import Decomposition
from qdmr_jax.viz.pages import templates


def _signed(log_prob: float) -> str:
    return f"{log_prob:z.2f}".replace("-", "\N{MINUS SIGN}")


def _drawing(result: Decomposition) -> Markup:
    return Markup(result.to_svg())  # ElementTree has escaped its text


def render(explanation: Explanation, search_name: str) -> str:
    environment = templates("explain_page")
    environment.filters.update(signed=_signed, drawing=_drawing)
    ids: dict[Prefix, str] = {(): "root"}
    ids |= {action.prefix: f"action-{index}" for index, action in enumerate(explanation.actions)}
    return environment.get_template("page.html").render(
        vars(explanation), search_name=search_name, id_of=lambda symbols: ids[tuple(symbols)]
    )
