"""A run's last part: its best checkpoint decodes the report split, with the real search."""

import contextlib
import functools
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict
from tqdm import tqdm

from qdmr_jax.models.decoder import Decoder
from qdmr_jax.search.settings import Settings, search_settings
from qdmr_jax.storage import checkpoints, decoded
from qdmr_jax.storage.progress import Progress
from qdmr_jax.tasks.base import Task
from qdmr_jax.tasks.report_split import ReportSplit
from qdmr_jax.training.config_loading import flatten
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.processes import is_lead, on_lead, share_out
from qdmr_jax.training.provenance import code_version
from qdmr_jax.training.stop_signals import Stopped, StopSignals
from qdmr_jax.training.workdir import lock_workdir

logger = logging.getLogger(__name__)

_ROWS_A_ROUND = 768  # for each process; the work is saved, and a signal obeyed, between rounds

Parsed = tuple[dict[str, Any], list[float]]  # a row's cells in the table, and its tallies


def stop_before_decoding(signals: StopSignals, config: ConfigDict, progress: Progress) -> None:
    """For a signal that came during the last step, and would otherwise be forgotten."""
    if decoded.request_of(flatten(config.to_dict()), progress) and (number := signals.received()):
        logger.info("Saved step %d and stopped; the same command decodes", progress.step)
        raise Stopped(number)


def decode_report_split(
    experiment: Experiment, config: ConfigDict, workdir: Path, progress: Progress
) -> None:
    """Does whatever is left of it, if anything. On SIGTERM or Ctrl-C it saves, and raises Stopped.

    Every process of the run must make the call.
    """
    task = experiment.task
    for request in decoded.requests_of(flatten(config.to_dict()), progress):
        split = task.report_files[request["file"]] if "file" in request else task.report_split
        if not on_lead(decoded.is_answered, workdir, request):
            _decode(experiment, split, request, workdir)


def _decode(
    experiment: Experiment, split: ReportSplit, request: decoded.Request, workdir: Path
) -> None:
    # A file may have no row that this model can be scored on. Its record then says so.
    if not (rows := split.rows[: request["max_examples"]]) and "file" not in request:
        return
    with contextlib.ExitStack() as held:
        on_lead(lock_workdir, workdir, held)
        signals = held.enter_context(StopSignals())
        params, selected = checkpoints.read_best(workdir)
        model = experiment.model.at_checkpoint(params, selected)
        decoder, step = model.decoder(model.config.dtype), selected["step"]
        done: list[Parsed] = on_lead(decoded.read_unfinished, workdir, request)
        _announce(split, len(done), len(rows), step, request["search"])

        is_hidden = None if is_lead() else True  # None shows the bar on a terminal only
        bar = tqdm(total=len(rows), initial=len(done), desc="decoding", disable=is_hidden)
        count = functools.partial(held.enter_context(bar).update, jax.process_count())
        parse = functools.partial(_parse, decoder, search_settings(request["search"]), split, count)
        while len(done) < len(rows):
            if stop_signal := signals.received():
                logger.info("Stopped after %d rows; the same command decodes the rest", len(done))
                raise Stopped(stop_signal)
            done += share_out(parse, rows[len(done) :][: _ROWS_A_ROUND * jax.process_count()])
            on_lead(decoded.write_unfinished, workdir, request, done)
        bar.close()
        on_lead(_record, workdir, experiment.task, split, request, step, done)
        if stop_signal := signals.received():  # or a sweep would go on to its next run
            raise Stopped(stop_signal)


def _announce(split: ReportSplit, done: int, wanted: int, step: int, search: str) -> None:
    notes = f"; {done:,} are done already" if done else ""
    if wanted < len(split.rows):
        notes += f"; --config.report.max_examples={len(split.rows)} takes them all"
    message = "Decoding %s %s rows from step %d, with %s search%s"
    logger.info(message, f"{wanted:,}", split.name, step, search, notes)


def _parse(
    decoder: Decoder,
    settings: Settings,
    split: ReportSplit,
    count: Callable[[], object],
    rows: Sequence[Any],
) -> list[Parsed]:
    """The cells are those that `qdmr-jax parse` writes, so `evaluate` and `compare` read them."""
    results = decoder.parse_all([row.question for row in rows], settings, count)
    cells = (
        {"question_id": row.question_id, "question_text": row.question, **result._cells()}
        | {name: getattr(result, name) for name in ("log_prob", "confidence", "error")}
        for row, result in zip(rows, results, strict=True)
    )
    return list(zip(cells, split.tally(results, rows), strict=True))


def _record(
    workdir: Path,
    task: Task,
    split: ReportSplit,
    request: decoded.Request,
    step: int,
    done: Sequence[Parsed],
) -> None:
    tallies = np.array([tally for _, tally in done])
    contributions = split.contributions(tallies) if done else {}
    validated = {(row.question_id, row.question) for row in task.validation}
    rows = split.rows[: len(done)]
    record = decoded.Decoded(
        request=request,
        step=step,
        split=split.name,
        rows=len(rows),
        rows_digest=split.digest(len(rows)),
        rows_validated=sum((row.question_id, row.question) in validated for row in rows),
        caveat=split.caveat,
        code=code_version(),
        scores={name: _rounded(values.mean()) for name, values in contributions.items()},
        contributions={name: list(map(_rounded, each)) for name, each in contributions.items()},
    )
    table = []
    for (cells, _), tally in zip(done, tallies, strict=True):
        own = split.figures(tally)
        table.append(cells | {n: None if math.isnan(own[n]) else own[n] for n in record.scores})
    decoded.write_decoded(workdir, record, table)
    shown = ", ".join(f"{name} {100 * score:.1f}" for name, score in record.scores.items())
    logger.info("%s, %s search: %s%s", split.name, request["search"], shown or "n/a", split.caveat)


def _rounded(value: float) -> float:
    """Without the jackknife's rounding errors, so that a score of 1 or 0 is exactly that."""
    return round(float(value), 9) + 0.0
