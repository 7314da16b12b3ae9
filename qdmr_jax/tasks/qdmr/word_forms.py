"""lemminflect's look-ups, without the half second that it takes to parse its whole tables."""

import bisect
import functools
import gzip
from pathlib import Path
from typing import Any

from lemminflect import Inflections, Lemmatizer, config
from lemminflect.codecs.InflectionLUCodec import InflectionLUCodec
from lemminflect.codecs.LemmaLUCodec import LemmaLUCodec
from lemminflect.core.LexicalUtils import categoryToUPos


@functools.cache
def _sorted_lines(file: str) -> list[str]:
    return sorted(gzip.decompress(Path(file).read_bytes()).decode().splitlines(), key=_word_of)


def _word_of(line: str) -> str:
    return line.partition(",")[0]


def _lines(file: str, word: str) -> list[str]:
    lines = _sorted_lines(file)
    start = bisect.bisect_left(lines, word, key=_word_of)
    return lines[start : bisect.bisect_right(lines, word, start, key=_word_of)]


class _LemmaTable:
    def get(self, word: str, default: Any) -> dict[str, tuple[str, ...]]:
        entries = map(LemmaLUCodec.fromString, _lines(config.lemma_lu_fn, word))
        return {categoryToUPos(category): forms for _, category, forms in entries}


class _InflectionTable:
    def get(self, word: str, default: Any) -> dict[str, tuple[str, ...]]:
        entries = map(InflectionLUCodec.fromString, _lines(config.inflection_lu_fn, word))
        forms = {tag: spellings for *_, found in entries for tag, spellings in found.items()}
        return InflectionLUCodec.updateForAuxMod({word: forms})[word]


class _Lemmatizer(Lemmatizer):
    lemma_dict = _LemmaTable()


class _Inflections(Inflections):
    infl_dict = _InflectionTable()


lemmas_of = _Lemmatizer().getAllLemmas
inflections_of = _Inflections().getAllInflections
