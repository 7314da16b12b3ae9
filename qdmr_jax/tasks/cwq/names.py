"""The names in a question, as its quotation marks and capital letters show them."""

import re
from collections.abc import Iterator

_QUOTED = re.compile(
    r"""["\u201c]([^"\u201c\u201d]+)["\u201d]|(?<!\w)['\u2018](\w.*?)['\u2019](?!\w)"""
)
_WORD = re.compile(r"""[^\s,;:?!"\u201c\u201d()]+""")
_POSSESSIVE = re.compile(r"['\u2019]s?$")
# Words that have a capital only because they begin a sentence.
_OPENER = re.compile(
    "(what|which|who|whom|whose|where|when|why|how|the|a|an|in|on|at|of|to|for|from|with|by|is|are|"
    "was|were|do|does|did|has|have|can|name|find|list|give|tell|identify|during|out|among|if|this|"
    "that|there|what's|who's|where's)",
    re.IGNORECASE,
)
# What may stand between two capitalised words of one name.
_LINK = re.compile(r":? +((of|of the|the|de|de la|del|du|des|da|van|von|for|&|-) +)?")
_DATE = re.compile(
    r"(\d+\w* (of )?)?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?( (of )?\d+\w*)*"
)

Span = tuple[int, int]


def name_spans(question: str) -> list[Span]:
    """Where each name starts and ends, in order. One in lower case and unquoted is missed."""
    quoted = [match.span(match.lastindex or 0) for match in _QUOTED.finditer(question)]
    spans = quoted + [
        (start, end)
        for start, end in _capitalised_runs(question)
        if not any(start < last and first < end for first, last in quoted)
    ]
    trimmed = (_trimmed(question, span, span in quoted) for span in sorted(spans))
    return [(s, e) for s, e in trimmed if s < e and not _DATE.fullmatch(question[s:e])]


def _trimmed(question: str, span: Span, is_quoted: bool) -> Span:
    text = question[slice(*span)].rstrip(" ,?")
    if span[1] >= len(question.rstrip(' "')):
        text = text.removesuffix(".")
    return span[0], span[0] + len(text if is_quoted else _POSSESSIVE.sub("", text))


def _capitalised_runs(question: str) -> Iterator[Span]:
    runs: list[list[re.Match[str]]] = []
    for word in _WORD.finditer(question):
        text, before = word[0], question[: word.start()].rstrip()
        opens = not before or before[-1] in "?.!"
        if not (text[0].isdigit() or any(map(str.isupper, text))) or text == "I":
            continue
        if opens and _OPENER.fullmatch(text) and not (runs and text in ("A", "The")):
            continue
        if runs and _LINK.fullmatch(question, runs[-1][-1].end(), word.start()):
            runs[-1].append(word)
        else:
            runs.append([word])
    for run in runs:
        if not all(word[0][0].isdigit() for word in run):
            yield run[0].start(), run[-1].end()
