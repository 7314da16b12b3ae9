"""The page of `qdmr-jax explain`: one HTML file that needs no other."""

import jinja2
from markupsafe import Markup

from qdmr_jax.inference.results import Decomposition
from qdmr_jax.inference.trace import Explanation
from qdmr_jax.inference.trace_actions import Prefix
from qdmr_jax.viz.text import printable


def _signed(log_prob: float) -> str:
    return f"{log_prob:z.2f}".replace("-", "\N{MINUS SIGN}")


def _drawing(result: Decomposition) -> Markup:
    return Markup(result.to_svg())  # ElementTree has escaped its text


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def render(explanation: Explanation, search_name: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(signed=_signed, drawing=_drawing)
    ids: dict[Prefix, str] = {(): "root"}
    ids |= {action.prefix: f"action-{index}" for index, action in enumerate(explanation.actions)}
    return environment.get_template("page.html").render(
        vars(explanation), search_name=search_name, id_of=lambda symbols: ids[tuple(symbols)]
    )
