"""Scores many rows at once."""

import contextlib
import dataclasses
import functools
import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from qdmr_jax import metrics
from qdmr_jax.metrics import steps
from qdmr_jax.metrics.english import tagger
from qdmr_jax.metrics.english.tokens import masked, step_tokens
from qdmr_jax.metrics.pairing import Entry

METRICS = ("exact_match", "normalized_exact_match", "logical_form_em", "sari", "ged")
NEED_QUESTION = frozenset(["logical_form_em", "sari"])
LF_EM = "logical_form_em"  # the only one that needs no text
NEED_TAGGER = frozenset(["normalized_exact_match", "ged"])

CHUNK_ROWS = 500
_MOST_WORKERS = 4


@dataclasses.dataclass(frozen=True)
class Scores:
    """`values` is (rows, metrics). `ged_is_exact` is empty if GED was not asked for."""

    names: tuple[str, ...]
    values: np.ndarray
    ged_is_exact: list[bool]

    def columns(self, names: Sequence[str]) -> np.ndarray:
        return self.values[:, [self.names.index(name) for name in names]]


def score_rows(gold: Sequence[Entry], predictions: Sequence[str], names: Sequence[str]) -> Scores:
    """Every named metric on every row. Large files are shared among a few processes."""
    pairs = list(zip(predictions, gold, strict=True))
    chunks = [pairs[start : start + CHUNK_ROWS] for start in range(0, len(pairs), CHUNK_ROWS)]
    score = functools.partial(_score_chunk, names=tuple(names))
    # A process takes about as long to start as a chunk takes to score.
    workers = min(os.cpu_count() or 1, len(chunks) // 2, _MOST_WORKERS)
    if workers > 1 and NEED_TAGGER.intersection(names):
        with _processes(workers) as pool:
            parts = list(pool.map(score, chunks))
    else:
        parts = list(map(score, chunks))
    ged_is_exact = [is_exact for part in parts for is_exact in part.ged_is_exact]
    return Scores(tuple(names), np.concatenate([part.values for part in parts]), ged_is_exact)


def score_logical_forms(gold: Sequence[Entry], forms: Sequence[str | None]) -> Scores:
    """For a model that writes no text."""
    from qdmr_jax.metrics.lf_em import logical_form_key  # loads word tables

    verdicts = [
        [form is not None and form == logical_form_key(row.decomposition, row.question)]
        for form, row in zip(forms, gold, strict=True)
    ]
    return Scores((LF_EM,), np.array(verdicts, float), [])


@contextlib.contextmanager
def _processes(count: int) -> Iterator[ProcessPoolExecutor]:
    # Read by the workers' NumPy, whose idle threads would otherwise spin on each other's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Only this process answers Ctrl-C, so that no worker prints a traceback.
    ignore_interrupts = functools.partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), ignore_interrupts)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _score_chunk(pairs: Sequence[tuple[str, Entry]], names: tuple[str, ...]) -> Scores:
    if NEED_TAGGER.intersection(names):
        _tag_ahead(pairs)
    columns, ged_is_exact = [], []
    for name in names:
        if name == "ged":
            from qdmr_jax.metrics.edit_distance import distance  # SciPy is slow to load.

            distances = [distance(text, row.decomposition) for text, row in pairs]
            columns.append([found.value for found in distances])
            ged_is_exact = [found.is_exact for found in distances]
        elif name in NEED_QUESTION:
            metric = getattr(metrics, name)
            columns.append([metric(text, row.decomposition, row.question) for text, row in pairs])
        else:
            metric = getattr(metrics, name)
            columns.append([metric(text, row.decomposition) for text, row in pairs])
    return Scores(names, np.array(columns).T, ged_is_exact)


def _tag_ahead(pairs: Sequence[tuple[str, Entry]]) -> None:
    texts = (text for prediction, row in pairs for text in (prediction, row.decomposition))
    raw = {step for text in texts if not steps.is_oversized(text) for step in steps.raw_steps(text)}
    tagger.shipped().prepare(masked(step_tokens(step)) for step in raw)
