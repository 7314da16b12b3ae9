"""The training loop, for any task."""

import contextlib
import logging
import math
import time
from pathlib import Path

import jax
from jax.sharding import Mesh
from ml_collections import ConfigDict
from tqdm import tqdm

from qdmr_jax.errors import InputError
from qdmr_jax.training.checkpoints import Checkpoints
from qdmr_jax.training.mesh import replicate, split_rows
from qdmr_jax.training.metrics_log import MetricsLog
from qdmr_jax.training.optimizer import TrainState, make_optimizer, make_update
from qdmr_jax.training.progress import Progress
from qdmr_jax.training.task import Task
from qdmr_jax.training.workdir import prepare_workdir

logger = logging.getLogger(__name__)


def train(task: Task, config: ConfigDict, mesh: Mesh, workdir: Path) -> Progress:
    """Trains, or resumes from the workdir's newest checkpoint, until the run is over."""
    options = config.train
    total_steps = options.max_steps or options.epochs * task.steps_per_epoch
    validate_every = config.eval.every or task.steps_per_epoch
    checkpoints = Checkpoints(workdir)
    saved = checkpoints.steps()
    prepare_workdir(workdir, config, task, is_resuming=bool(saved))
    progress = checkpoints.read_progress(saved[-1]) if saved else Progress()
    if progress.step >= total_steps or progress.is_out_of_patience(config.eval.patience):
        logger.info("The run in %s is already over", workdir)
        return progress

    optimizer = make_optimizer(options, total_steps)
    update = make_update(task.summed_loss, optimizer, options.batch_size)
    params, frozen = replicate(task.initial_params(), mesh)
    state = TrainState(params, replicate(jax.jit(optimizer.init)(params), mesh))
    if saved:
        logger.info("Resuming from step %d", progress.step)
        state = checkpoints.read_state(progress.step, like=state)

    started = time.monotonic() - progress.elapsed_seconds
    bar = tqdm(
        total=total_steps, initial=progress.step, desc="training", unit="step", mininterval=1
    )
    with contextlib.closing(MetricsLog(workdir, progress.step)) as log, bar:
        timed_from, timed_step = time.monotonic(), progress.step
        for batch in task.batches(progress.step, total_steps):
            state, loss = update(state, frozen, split_rows(batch, mesh))
            progress.step += 1
            step, is_last = progress.step, progress.step == total_steps
            validates = step % validate_every == 0 or is_last
            saves = step % options.checkpoint_every == 0 or validates
            logs = step % options.log_every == 0 or validates
            bar.update()
            if not (logs or saves):
                continue  # reading the loss would make the host wait for the device

            if not math.isfinite(loss):
                raise InputError(f"the loss is {loss} at step {step}; lower the learning rates")
            speed = (step - timed_step) * options.batch_size / (time.monotonic() - timed_from)
            bar.set_postfix_str(f"loss {loss:.3f}, {speed:.1f} examples/s", refresh=False)
            scores = task.validate(jax.device_get(state.params)) if validates else {}
            if scores:
                progress.record_validation(scores, task.selection_metric)
            progress.elapsed_seconds = time.monotonic() - started
            if logs:
                timing = {"elapsed_seconds": progress.elapsed_seconds, "examples_per_second": speed}
                log.write(step, {"loss": float(loss), **timing, **scores})
            if saves:
                checkpoints.save(state, progress)
            if progress.is_out_of_patience(config.eval.patience):
                logger.info("Stopping early: the best checkpoint is step %d", progress.best_step)
                break
            timed_from, timed_step = time.monotonic(), step
    return progress
