"""The questions in a table that is already in memory."""

import os
from collections.abc import Mapping
from typing import Any

from qdmr_jax.errors import InputError
from qdmr_jax.io.columns import QUESTION, Columns


def questions_in(source: Any) -> list[Any]:
    """An iterable's items, or the question column of a table, which may iterate over its names.

    A table is a pandas or Polars frame, an Arrow table, a `datasets.Dataset` or a dict of lists.
    """
    if isinstance(source, str | bytes | os.PathLike):
        raise TypeError("parse_batch takes a list of questions; parse takes one")
    names = _column_names(source)
    if names is not None:
        try:
            position = Columns([QUESTION]).positions("the table", list(map(str, names)))[QUESTION]
        except InputError as error:
            cause = str(error).rpartition(";")[0]
            raise InputError(f"{cause}; pass the questions alone, as in table['name']") from None
        source = source[names[position]]
        if isinstance(source, str | Mapping):
            raise InputError(f"{names[position]!r} is not a column; pass a list of questions")
    return source.to_pylist() if hasattr(source, "to_pylist") else list(source)


def _column_names(source: Any) -> list[Any] | None:
    if isinstance(source, Mapping):
        # A dict may also be keyed by its questions, which have spaces where names and ids do not.
        has_questions_as_keys = not source or any(" " in str(key) for key in source)
        has_column = Columns([QUESTION]).suffice(list(map(str, source)))
        return list(source) if has_column or not has_questions_as_keys else None
    # Asked of the type, since a pandas Series answers for the labels of its index.
    for attribute in ("column_names", "columns"):
        if hasattr(type(source), attribute):
            return list(getattr(source, attribute))
    return None
