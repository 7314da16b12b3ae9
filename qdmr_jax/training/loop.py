"""The training loop, for any model. Every process of a run goes through it in step."""

import contextlib
import logging
import sys
import time
from pathlib import Path
from typing import Any

import jax
import optax
from jax.sharding import Mesh
from ml_collections import ConfigDict
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from qdmr_jax.layers.params import Params
from qdmr_jax.storage import checkpoints
from qdmr_jax.storage.checkpoints import TrainState
from qdmr_jax.storage.progress import Progress
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.final_decode import stop_before_decoding
from qdmr_jax.training.mesh import join_rows, place_weights, to_host, weight_shardings
from qdmr_jax.training.metrics_log import MetricsLog
from qdmr_jax.training.optimizer import StepReport, learning_rates, make_optimizer, make_update
from qdmr_jax.training.processes import is_lead, on_lead
from qdmr_jax.training.saving import Saver, check_finite
from qdmr_jax.training.stop_signals import Stopped, StopSignals
from qdmr_jax.training.workdir import lock_workdir, record_run

logger = logging.getLogger(__name__)


def train(experiment: Experiment, config: ConfigDict, mesh: Mesh, workdir: Path) -> Progress:
    """Trains, or resumes from the workdir's newest sound checkpoint, until the run is over.

    On SIGTERM or Ctrl-C it saves, and raises Stopped.
    """
    options, patience = config.train, config.eval.patience
    total_steps = options.max_steps or options.epochs * experiment.steps_per_epoch
    validate_every = config.eval.every or experiment.steps_per_epoch
    optimizer = make_optimizer(options, total_steps, experiment.is_pretrained)
    rates_at = learning_rates(options, total_steps)

    with contextlib.ExitStack() as held:
        on_lead(lock_workdir, workdir, held)
        on_lead(record_run, workdir, config, experiment)
        state, frozen, progress = _start(
            experiment, optimizer, mesh, options.shard_weights, workdir
        )
        progress.steps_per_epoch = experiment.steps_per_epoch
        if progress.step >= total_steps or progress.is_out_of_patience(patience):
            logger.info("The run in %s is already over", workdir)
            return progress
        kind, processes = mesh.devices.flat[0].device_kind, jax.process_count()
        logger.info("Devices: %d (%s); processes: %d", mesh.size, kind, processes)
        if progress.step:
            logger.info("Resuming from step %d", progress.step)
        log = held.enter_context(contextlib.closing(MetricsLog(workdir)))
        on_lead(log.start_after, progress.step)

        batches = experiment.batches(progress.step, total_steps)  # here Ctrl-C still stops it
        update = make_update(experiment.summed_loss, optimizer, options, state)
        signals = held.enter_context(StopSignals())
        saver = held.enter_context(Saver(workdir))
        held.enter_context(logging_redirect_tqdm([logging.getLogger("qdmr_jax")]))
        bar = held.enter_context(_progress_bar(progress.step, total_steps))
        started = time.monotonic() - progress.elapsed_seconds
        timed_from, timed_step, earlier_report = time.monotonic(), progress.step, None

        for rows in batches:
            state, report = update(state, frozen, join_rows(rows, mesh))
            # Reading the report a step late leaves the device with work while the host waits.
            if earlier_report:
                _checked(earlier_report, progress.step)
            step, earlier_report = progress.step + 1, report
            progress.step, stop_signal = step, signals.poll()
            validates = step % validate_every == 0 or step == total_steps
            saves = step % options.checkpoint_every == 0 or validates or stop_signal
            logs = step % options.log_every == 0 or validates
            bar.update()
            if not (logs or saves):
                continue

            values = _checked(report, step) | rates_at(step)
            speed = (step - timed_step) * options.batch_size / (time.monotonic() - timed_from)
            bar.set_postfix_str(f"loss {values['loss']:.3f}, {speed:.1f} examples/s", refresh=False)
            on_lead(saver.wait if saves else saver.check)  # so the host holds one snapshot at most
            snapshot: Any = to_host(state) if saves else None
            if validates:
                check_finite(snapshot.params, "update", step)
            scores = experiment.validate(snapshot.params) if validates else {}
            if scores:
                progress.record_validation(scores, experiment.selection_metric)
            progress.elapsed_seconds = time.monotonic() - started
            if logs:
                timing = {"elapsed_seconds": progress.elapsed_seconds, "examples_per_second": speed}
                on_lead(log.write, step, values | timing | scores)
            if saves and is_lead():
                saver.start(snapshot, progress)
            del snapshot

            if progress.is_out_of_patience(patience):
                logger.info("Stopping early: the best checkpoint is step %d", progress.best_step)
                break
            if saves and step < total_steps and (stop_signal := signals.received()):
                on_lead(saver.wait)
                logger.info("Saved step %d and stopped; the same command resumes", step)
                raise Stopped(stop_signal)
            timed_from, timed_step = time.monotonic(), step
        on_lead(saver.wait)
        stop_before_decoding(signals, config, progress)
    return progress


def _start(
    experiment: Experiment,
    optimizer: optax.GradientTransformation,
    mesh: Mesh,
    shard: bool,
    workdir: Path,
) -> tuple[TrainState, Params, Progress]:
    """The state and the frozen parameters, on the mesh: from a checkpoint, or else new."""
    params, frozen = experiment.initial_params()
    frozen = place_weights(frozen, mesh, shard)
    like = jax.eval_shape(lambda params: TrainState(params, optimizer.init(params)), params)
    if step := on_lead(checkpoints.recover, workdir, like):
        state, progress = checkpoints.read(workdir, step, like)
        return place_weights(state, mesh, shard), frozen, progress
    params = place_weights(params, mesh, shard)
    initialise = jax.jit(
        optimizer.init, out_shardings=weight_shardings(like.optimizer, mesh, shard)
    )
    return TrainState(params, initialise(params)), frozen, Progress()


def _checked(report: StepReport, step: int) -> dict[str, float]:
    values = dict(zip(report._fields, map(float, jax.device_get(report)), strict=True))
    for name, value in values.items():
        check_finite(value, name.replace("_", " "), step)
    return values


def _progress_bar(step: int, total_steps: int) -> tqdm:
    return tqdm(
        total=total_steps,
        initial=step,
        desc="training",
        unit="step",
        mininterval=1 if sys.stderr.isatty() else 30,  # a log file keeps every redrawing
        maxinterval=60,
        disable=not is_lead(),
    )
