"""A table with its notes, as Markdown and as LaTeX."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Table = list[list[str]]  # the header, then the rows


class Section(NamedTuple):
    title: str
    table: Table
    notes: Sequence[str]
    text_columns: int = 2  # the first ones; the rest hold figures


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


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_{}\[\]<>|~&$!#:@]", r"\\\g<0>", text)


def _markdown_table(section: Section) -> str:
    header, *rows = (list(map(_markdown_text, row)) for row in section.table)
    alignment = ["---" if at < section.text_columns else "---:" for at in range(len(header))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, alignment, *rows))


def markdown(sections: Sequence[Section]) -> str:
    """A lone table comes bare, so that a script can read it."""
    if len(sections) == 1:
        return _markdown_table(sections[0])
    parts = []
    for section in sections:
        parts += [f"## {_markdown_text(section.title)}\n", _markdown_table(section)]
        parts.append("".join(f"{_markdown_text(note)}\n" for note in section.notes))
    return "\n".join(parts)


def _latex_cell(cell: str) -> str:
    if re.fullmatch(r"[-+][0-9.]+( to [-+][0-9.]+)?", cell):  # a minus sign is no hyphen
        return re.sub(r"[-+]", r"$\g<0>$", cell)
    return cell.translate(_LATEX)


def _latex_table(section: Section) -> str:
    header, *rows = (" & ".join(map(_latex_cell, row)) + r" \\" for row in section.table)
    columns = ("l" * section.text_columns).ljust(len(section.table[0]), "r")
    opening = rf"\begin{{tabular}}{{{columns}}}"
    return "\n".join(
        [opening, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""]
    )


def latex(sections: Sequence[Section]) -> str:
    """Several tables each come under their title and notes, as comments."""
    if len(sections) == 1:
        return _latex_table(sections[0])
    return "\n".join(
        "".join(f"% {line}\n" for line in (section.title, *section.notes)) + _latex_table(section)
        for section in sections
    )
