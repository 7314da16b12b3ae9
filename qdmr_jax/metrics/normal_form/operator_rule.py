"""The last rule: finds an operator by its trigger words.

Triggers are substrings, as in the reference: "is" is found in "this" and "min" in "aluminum".
"""

import functools
import re

from qdmr_jax.metrics import steps
from qdmr_jax.metrics.normal_form import guard
from qdmr_jax.metrics.normal_form.nodes import Node, Rewriter, Span

# In each table, the first row that fits wins.
_AGGREGATE_TAGS = {
    "COUNT": "number of",
    "MAX": "biggest|higher|highest|larger|largest|last|longer|longest|max|more|most",
    "MIN": "fewer|first|least|less|lower|lowest|min|shorter|shortest|smaller|smallest",
    "SUM": "sum|total",
    "AVG": "average|avg|mean ",
}
_COMPARATOR_TAGS = {
    ">=": "at least",
    "=<": "at most",
    ">": "more|higher|larger",
    "<": "less|smaller|lower",
    "!=": "^(?=.*not ).*(same as|equal|is|was|are)",
    "=": "^(?!.*(not |any)).*(same as|equal|is|was|are)",
    "CONTAINS": "contain",
}
_POSITION_TAGS = {
    "POS_LEFT_OF": " left ",
    "POS_RIGHT_OF": " right ",
    "POS_BETWEEN": " between | middle of ",
    "POS_BEHIND_OF": " behind | rear of ",
    "POS_IN_FRONT_OF": " infront |^(?=.* in ).* front ",
    "POS_TOUCHING": " touch",
    "POS_REFLECTING": " reflect",
    "POS_COVERS": " blocked| blocking| cover| hidden| obscur| obstruct",
    "POS_NEAR": " adjacent | close | closer | closest | near| next to ",
}
_AGGREGATE = (
    "(average|avg|highest|largest|lowest|max|maximum|min|minimum|number of|smallest|sum|total)"
    "( of)? #"
)
_COMPARATIVE = (
    "are|at least|at most|begin|contain|ends? with|equal|has|have|higher than|include|is"
    "|larger than|less|lower than|more|same as|smaller than|starts? with|was"
)
# The fewest and most spans that an operator takes.
_SPANS = {"AGGREGATE": (1, 1), "SUPERLATIVE": (2, 2), "DISCARD": (2, 2), "COMPARATIVE": (3, 3)}


def apply(graph: Rewriter, node: Node) -> None:
    """Finishes the node if its words name an operator and supply its arguments."""
    if node.edges and (call := _call(" ".join([token.text for token in node.tokens]))):
        graph.finish(node, *call)


def aggregate_tag(text: str) -> str:
    """COUNT, MAX, MIN, SUM, AVG or ""."""
    return _tag(_AGGREGATE_TAGS, text)


def _tag(table: dict[str, str], text: str) -> str:
    return next((tag for tag, pattern in table.items() if re.search(pattern, text)), "")


def _references(text: str) -> list[str]:
    return [f"#{number}" for number in steps.plain_references(text) or ()]


@functools.lru_cache(maxsize=1 << 16)
def _call(marked: str) -> tuple[str, str, list[Span]] | None:
    """The operator, its tag and its spans. An argument that is not in the text is the tag."""
    text = steps.MARKED_REFERENCE.sub(r"#\1", marked)
    operator, arguments = _operator(text, _references(text))
    located = [(argument, _locate(argument, text)) for argument in arguments]
    tags = [argument for argument, span in located if span is None]
    spans = [span for _, span in located if span is not None]
    fewest, most = _SPANS.get(operator, (1, len(spans)))
    if len(tags) != (operator not in ("UNION", "DISCARD")) or not fewest <= len(spans) <= most:
        return None
    return operator, "".join(tags), spans


def _locate(argument: str, text: str) -> Span | None:
    at = f" {text} ".find(f" {argument} ")
    if at < 0:
        return None
    start = text.count(" ", 0, at)
    return start, start + argument.count(" ")


def _operator(text: str, references: list[str]) -> tuple[str, list[str]]:
    """The operator and its arguments. With no arguments, the node stays as it is."""
    count, has_where, is_led = len(references), "where" in text, text.startswith("#")
    if count == 0:
        return "", []
    if count == 1 and re.search(_AGGREGATE, text):
        return "AGGREGATE", [aggregate_tag(text), *references]
    if "for each" in text:
        return "", []
    if count in (2, 3) and has_where and re.search(_COMPARATIVE, text):
        return "COMPARATIVE", _comparative_arguments(text, references)
    if count == 2 and is_led and has_where and re.search(guard.SUPERLATIVES, text):
        return "SUPERLATIVE", [aggregate_tag(text), *references]
    if count >= 2 and re.fullmatch(r"#[#0-9, andor]*|both [#0-9, and]*", text):
        return "UNION", references
    if count >= 2 and "both" in text and "and" in text:
        return "", []
    if count <= 2 and re.search("besides|not in", text) and re.search(r"^#\d+ |#\d+$", text):
        return "DISCARD", references
    if re.search("sorted by|order by|ordered by", text):
        return "", []
    if text.startswith(("if ", "is ", "are ")):
        return "BOOLEAN", _boolean_arguments(text.split(" ", 1)[1], references)
    if count >= 2 and text.startswith("which"):
        tag = aggregate_tag(text)
        return "COMPARISON", [tag, *references] if tag in ("MAX", "MIN") else []
    if count == 2 and is_led and (tag := _tag(_POSITION_TAGS, text)):
        return "FILTER", [tag, *references]
    return "", []


def _comparative_arguments(text: str, references: list[str]) -> list[str]:
    if "where #" in text:
        sides = text.split("where")
        operands = [reference for side in sides for reference in _references(side)[:1]]
        if len(sides) != 2:
            return []
    else:
        operands = references
    if len(operands) != 2:
        return []
    tag = _tag(_COMPARATOR_TAGS, text)
    value = text.rsplit(" ", 1)[-1] if tag else steps.after(text, references[1]).strip()
    inner = _references(value)
    return [] if len(inner) > 1 else [*operands, tag or "FILTER", inner[0] if inner else value]


def _boolean_arguments(condition: str, references: list[str]) -> list[str]:
    if len(references) >= 2 and (tag := _tag(_POSITION_TAGS, condition)):
        return [tag, *references]
    if len(references) <= 2 and (tag := _tag(_COMPARATOR_TAGS, condition)):
        return [tag, references[0], condition.rsplit(" ", 1)[-1]]
    if len(references) == 1:
        if "there " in condition and "any " in condition:
            return ["EXIST", *references] if condition.endswith(references[0]) else []
        if condition.endswith(" the same") and condition.startswith(("all ", "both ", "#")):
            return ["SAME", *references]
    return []
