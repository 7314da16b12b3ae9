"""The parser that users hold."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from qdmr_jax.errors import InputError
from qdmr_jax.io.frames import questions_in
from qdmr_jax.io.hub import FetchError
from qdmr_jax.layers.matmul import INT8, PRECISIONS
from qdmr_jax.models.base import ModelFamily
from qdmr_jax.models.decoder import Decoder, check_question, tidy
from qdmr_jax.models.loading import load_model, shipped_model
from qdmr_jax.outputs import Decomposition, Step
from qdmr_jax.search.settings import check_top_k, search_settings
from qdmr_jax.tasks.qdmr.graph import Graph

logger = logging.getLogger(__name__)

Steps = str | Sequence[str | Step] | Decomposition

_first_process = functools.cache(os.getpid)  # a forked child inherits its parent's answer


def _check_not_forked() -> None:
    """JAX's threads do not survive a fork, and a call that needs them waits for ever."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "a Parser cannot run in a process that was forked after one was loaded; start workers "
            "with multiprocessing.get_context('spawn'), or load it in each worker and not before"
        )


class _Source(NamedTuple):
    """What a pickle holds: where the model is, and not its weights."""

    path: str | None
    level: str
    precision: str
    checkpoint: int | None
    size: str = "base"


class Parser:
    """Decomposes questions. Make one with `Parser.load`; it is safe to share between threads."""

    def __init__(self, model: ModelFamily, precision: str = "auto") -> None:
        _check_not_forked()
        if precision not in (known := (*PRECISIONS, INT8)):
            raise InputError(f"unknown precision {precision!r}; use one of {', '.join(known)}")
        self._source: _Source | None = None
        self._weights = model.fingerprint()
        self._loaded: Decoder | None = model.decoder_for(precision)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str] | None = None,
        *,
        level: str | None = None,
        size: str | None = None,
        precision: str = "auto",
        checkpoint: int | None = None,
    ) -> Self:
        """Opens a model folder, a workdir, or "org/name" on the Hub; by default, a shipped model.

        `level` is "low", the default, or "high". `size` is "base", the default, or "small", which
        is quicker and downloads nothing. `precision` is the type of the matrix products' operands:
        "float32", "bfloat16", "int8" or "auto". `checkpoint` is the step to take from a workdir,
        in place of its best.
        """
        for name, choice in {"level": level, "size": size}.items():
            if path is not None and choice is not None:
                logger.warning(
                    "The %s chooses a shipped model, so it has no effect on %s", name, path
                )
        level, size = "low" if level is None else level, "base" if size is None else size
        source = shipped_model(level, size) if path is None else path
        try:
            parser = cls(load_model(source, checkpoint), precision)
        except FetchError as error:
            if path is None:
                raise InputError(
                    f"{error}; or use --size small, which needs no download"
                ) from error
            raise
        if path is not None:
            path = str(Path(path).resolve() if Path(path).exists() else path)
        parser._source = _Source(path, level, precision, checkpoint, size)
        return parser

    def __getstate__(self) -> dict[str, Any]:
        if self._source is None:
            raise TypeError("only a Parser from Parser.load can be pickled")
        return self.__dict__ | {"_loaded": None}

    @property
    def decoder(self) -> Decoder:
        """The model's own side of parsing, for the commands. It may change between releases."""
        _check_not_forked()
        # Not while unpickling, where an error would kill a pool's worker and reach nobody.
        if self._loaded is None:
            self._loaded = _reload(self._source, self._weights)
        return self._loaded

    @property
    def result_type(self) -> type[Decomposition]:
        return self.decoder.result_type

    @property
    def batch_size(self) -> int:
        """The number of questions that keeps all of this process's devices busy."""
        return self.decoder.batch_size

    @property
    def fingerprint(self) -> str:
        """Tells this model from any other."""
        return self._weights

    def warmup(self, search: str = "fast") -> None:
        """Compiles now, for single questions and for batches, rather than at the first of each."""
        self.decoder.warm_up(search_settings(search))

    def parse(
        self,
        question: str,
        search: str = "fast",
        top_k: int = 1,
        prefix: Steps | None = None,
        *,
        beams: tuple[int, int] | None = None,
        words: Iterable[str] | None = None,
    ) -> Decomposition:
        """Decomposes one question, or raises InputError if it is refused.

        `prefix` gives the first steps, as BREAK's text or as a list, for the search to go on from.
        `words` are more words that steps may use, such as a schema's names.
        """
        settings, decoder = search_settings(search, top_k, beams), self._with_words(words)
        if not prefix:
            return _accepted(decoder.parse_all([question], settings)[0])
        check_top_k(top_k, decoder.beam_width(settings))
        return _accepted(decoder.parse_from(_checked(question), to_graph(prefix), settings))

    def score(self, question: str, decomposition: Steps) -> Decomposition:
        """The model's log-probability of a given decomposition, in all and step by step."""
        return _accepted(self.decoder.score(_checked(question), to_graph(decomposition)))

    def parse_batch(
        self,
        questions: Iterable[str],
        search: str = "fast",
        top_k: int = 1,
        *,
        beams: tuple[int, int] | None = None,
        progress: Callable[[], object] | None = None,
        words: Iterable[str] | None = None,
    ) -> list[Decomposition]:
        """A result for each question, in order. A refused question's has `error` set.

        Of a table, such as a data frame, it parses the question column.
        `progress` is called once for each question that is done.
        """
        settings = search_settings(search, top_k, beams)
        return self._with_words(words).parse_all(questions_in(questions), settings, progress)

    def _with_words(self, words: Iterable[str] | None) -> Decoder:
        if isinstance(words, str):
            raise TypeError("give the words as a list, not as one text")
        listed = [] if words is None else list(words)
        distinct = {part for word in listed for part in tidy(word, "word").split()}
        return self.decoder.with_words(tuple(sorted(distinct))) if distinct else self.decoder


@functools.lru_cache(maxsize=2)  # a pool sends its worker a new pickle with every task
def _reload(source: _Source, weights: str) -> Decoder:
    level, size = (source.level, source.size) if source.path is None else (None, None)
    parser = Parser.load(
        source.path,
        level=level,
        size=size,
        precision=source.precision,
        checkpoint=source.checkpoint,
    )
    if parser._weights != weights:
        name = source.path or "the shipped model"
        raise InputError(f"{name} has changed since this Parser was pickled; load it again")
    return parser.decoder


def _checked(question: str) -> str:
    check_question(question := tidy(question))
    return question


def _accepted(result: Decomposition) -> Decomposition:
    if result.error:
        raise InputError(result.error)
    return result


def to_graph(steps: Steps) -> Graph:
    if not isinstance(steps, str | Decomposition):
        steps = ";".join(
            step.text if isinstance(step, Step) else tidy(step, "step") for step in steps
        )
    return Graph.from_text(tidy(str(steps)))
