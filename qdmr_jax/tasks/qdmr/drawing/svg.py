"""A graph as SVG. It has no ids and no style sheet, so any number of them can share a page."""

import itertools
import textwrap
import unicodedata
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from qdmr_jax.io.printable import printable
from qdmr_jax.tasks.qdmr.drawing.layout import Box, lay_out
from qdmr_jax.tasks.qdmr.graph import Graph, references
from qdmr_jax.tasks.qdmr.operators import operator_of

# The font is monospaced because the boxes are sized without measuring it.
_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_FONT_SIZE = 13
_COLUMN = 0.62 * _FONT_SIZE
_WRAP = 26
_LINE = 17
_PADDING = 10
_MARGIN = 4
_ARROW = 7
_INK, _ACCENT, _TINT, _EDGE = "#1c2433", "#2557d6", "#e9effd", "#8792a6"


def _add(parent: Element, tag: str, text: str = "", **attributes: str | float) -> Element:
    written = {
        name.replace("_", "-"): value if isinstance(value, str) else f"{value:.1f}"
        for name, value in attributes.items()
    }
    element = ElementTree.SubElement(parent, tag, written)
    element.text = text
    return element


def _size(lines: list[str]) -> tuple[float, float]:
    columns = max(
        sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line)
        for line in lines
    )
    return columns * _COLUMN + 2 * _PADDING, len(lines) * _LINE + _PADDING


def _draw_step(parent: Element, box: Box, lines: list[str], is_answer: bool) -> None:
    group, left = _add(parent, "g"), box.x - box.width / 2
    fill, stroke = (_TINT, _ACCENT) if is_answer else ("#ffffff", _EDGE)
    size = {"width": box.width, "height": box.height}
    _add(group, "rect", "", x=left, y=box.top, rx=7, fill=fill, stroke=stroke, **size)
    heading, *rest = lines
    x, y = left + _PADDING, box.top + _LINE
    _add(group, "text", heading, x=x, y=y, fill=_ACCENT, font_size=_FONT_SIZE - 2)
    for index, line in enumerate(rest, start=1):
        _add(group, "text", line, x=x, y=y + index * _LINE, fill=_INK)


def _draw_edge(parent: Element, route: list[Box]) -> None:
    *_, last, target = route
    # Arrows land apart, in the order in which they arrive.
    place = 1 + sum(box.x < last.x for box in target.above)
    tip = target.x + target.width * (place / (len(target.above) + 1) - 0.5)
    path = f"M{route[0].x:.1f} {route[0].top + route[0].height:.1f}"
    for upper, lower in itertools.pairwise(route):
        x, top = (tip, lower.top - _ARROW) if lower is target else (lower.x, lower.top)
        middle = (upper.top + upper.height + top) / 2
        path += f"C{upper.x:.1f} {middle:.1f} {x:.1f} {middle:.1f} {x:.1f} {top:.1f}"
        if lower is not target:
            path += f"v{lower.height:.1f}"
    _add(parent, "path", d=path, fill="none", stroke=_EDGE, stroke_width=1.4)
    _add(parent, "path", d=f"M{tip:.1f} {target.top:.1f}l-4 {-_ARROW}h8z", fill=_EDGE)


def to_svg(graph: Graph, title: str) -> str:
    """A box for each step, and an arrow to each step that uses it."""
    labels = [
        [f"#{number} {operator_of(step)}", *textwrap.wrap(printable(step), _WRAP)]
        for number, step in enumerate(graph.steps, start=1)
    ]
    sources = [{number - 1 for number in references(step)} for step in graph.steps]
    layout = lay_out(sources, list(map(_size, labels)))
    width, height = (round(length + 2 * _MARGIN) for length in (layout.width, layout.height))
    svg = Element(
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        role="img",
        width=str(width),
        height=str(height),
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
    )
    _add(svg, "title", printable(title))
    canvas = _add(svg, "g", font_family=_FONT, font_size=_FONT_SIZE)
    for route in layout.edges.values():
        _draw_edge(canvas, route)
    for box, lines in zip(layout.steps, labels, strict=True):
        _draw_step(canvas, box, lines, is_answer=box is layout.steps[-1])
    # An HTML parser, which may read this inline, would not close "<title />".
    return ElementTree.tostring(svg, encoding="unicode", short_empty_elements=False)
