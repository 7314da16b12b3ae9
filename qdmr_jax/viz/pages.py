"""Jinja, set up so that whatever a page is given stays text."""

import jinja2

from qdmr_jax.io.printable import printable


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def templates(folder: str) -> jinja2.Environment:
    """The templates in this folder of `viz`."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, folder),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
