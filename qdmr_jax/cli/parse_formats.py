"""The forms in which `qdmr-jax parse` writes its results."""

import dataclasses
import io
import json
from collections.abc import Sequence

from qdmr_jax.errors import InputError
from qdmr_jax.io.output import CsvWriter
from qdmr_jax.io.printable import printable
from qdmr_jax.io.sources import format_suffix
from qdmr_jax.outputs import Decomposition

STEPS = "steps"  # numbered steps, for a person to read
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_JSON = (".jsonl", ".ndjson", ".json")
SUFFIXES = (*_SEPARATORS, *_JSON, ".txt")


def format_name(path: str | None, as_json: bool) -> str:
    """A suffix, or `STEPS`."""
    if path is None or path == "-":
        return ".jsonl" if as_json else ".csv" if path else STEPS
    suffix = format_suffix(path)
    if suffix not in SUFFIXES:
        raise InputError(
            f"cannot tell the format of {path}; end its name in .csv or .jsonl "
            "(or .tsv, .json, .ndjson or .txt)"
        )
    if as_json and suffix not in _JSON:
        raise InputError(f"--json does not go with {path}; end its name in .jsonl")
    return suffix


@dataclasses.dataclass(frozen=True)
class Format:
    """A file is the text of each window of results, and then the ending."""

    name: str
    result_type: type[Decomposition] = Decomposition
    is_ascii: bool = False  # whether JSON escapes every other character

    def window(self, results: Sequence[Decomposition], is_first: bool) -> str:
        if self.name in _SEPARATORS:
            return self._table(results, is_first)
        if self.name == ".json":
            return ("[\n" if is_first else ",\n") + ",\n".join(map(self._json, results))
        line = {STEPS: Decomposition.pretty, ".txt": _one_line}.get(self.name, self._json)
        return "".join(f"{line(result)}\n" for result in results)

    def ending(self, is_empty: bool) -> str:
        return self.window([], is_first=True) * is_empty + "\n]\n" * (self.name == ".json")

    def _json(self, result: Decomposition) -> str:
        # JSON escapes only the controls below U+0020, and a terminal obeys others too.
        return printable(json.dumps(result.to_dict(), ensure_ascii=self.is_ascii))

    def _table(self, results: Sequence[Decomposition], has_header: bool) -> str:
        cells = self.result_type(question_text="")._cells()
        columns = ("question_id", "question_text", *cells, "log_prob", "confidence", "error")
        text = io.StringIO(newline="")
        table = CsvWriter(text, (*columns, "omitted"), _SEPARATORS[self.name], has_header)
        for result in results:
            fields = vars(result)
            table.write(fields | result._cells() | {"omitted": " ".join(result.omitted)})
        return text.getvalue()


def _one_line(result: Decomposition) -> str:
    return " ".join(str(result).split())
