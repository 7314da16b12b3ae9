"""Trains a transition parser towards a mixture of teachers' probabilities. It wants a GPU.

    python tools/distil.py TEACHER... --config=break:distilled --config.train.start_from=low \\
        --config.data.extra=parsed.csv --output MODEL_DIR

The config's rows, real and parsed, only give the paths: at each symbol of a graph, the student
learns what the teachers would write next. So any quick parser can supply the graphs, and a teacher
costs one pass, with no search. Each teacher must have the student's tokenizer, and must have held
out the rows that the student does, since those set its weight. A run cannot be resumed.
"""

import argparse
import collections
import dataclasses
import itertools
import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array
from ml_collections import ConfigDict

from qdmr_jax.batching.packing import assign_rows
from qdmr_jax.cli.train import add_config_arguments, config_overrides
from qdmr_jax.errors import InputError
from qdmr_jax.layers.compilation import Program
from qdmr_jax.layers.params import Params, narrowed, variables
from qdmr_jax.models.loading import load_model
from qdmr_jax.models.transition import equations
from qdmr_jax.models.transition.decider import Decider
from qdmr_jax.models.transition.distillation import CHOICES, symbol_columns, symbol_log_probs
from qdmr_jax.models.transition.examples import Batch, Widths, pack_batch
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.warm_start import named_model

logger = logging.getLogger("distil")

_LOG_EVERY = 500  # steps


class Teacher(NamedTuple):
    network: Decider
    params: Params


class Targets(NamedTuple):
    """The likeliest symbols at each position. Each is [rows, length, CHOICES]."""

    probabilities: Array
    columns: Array


def _log_probs(network: Decider, params: Params, batch: Batch, train: bool = False) -> Array:
    found: Any = network.apply(variables(params), batch, train=train, method="distributions")
    return symbol_log_probs(found[0], found[1], batch.step)


log_probs = Program(_log_probs, static_argnames="network")


@jax.jit
def mixture(opinions: Sequence[Array], weights: Array) -> Targets:
    mixed = sum(weights[at] * jnp.exp(opinion) for at, opinion in enumerate(opinions))
    probabilities, columns = jax.lax.top_k(mixed, CHOICES)
    return Targets(probabilities / probabilities.sum(axis=-1, keepdims=True), columns)


def load_teacher(path: Path, student: Any) -> Teacher:
    model: Any = load_model(path)
    if model.KIND != student.KIND or model.vocabulary_items() != student.vocabulary_items():
        raise InputError(f"{path} is not a {student.KIND} model with the student's tokenizer")
    dtype = student.config.dtype  # a loaded model's own is float32, which is far slower on a GPU
    network = model.NETWORK(dataclasses.replace(model.config, dtype=dtype))
    return Teacher(network, narrowed(dict(model.all_params()), dtype))


def gold_probabilities(teacher: Teacher, batches: Sequence[Batch]) -> np.ndarray:
    """Of every symbol of the batches."""
    found = []
    for batch in batches:
        every = np.asarray(log_probs(*teacher, batch))
        gold = np.take_along_axis(every, symbol_columns(batch)[..., None], axis=-1)[..., 0]
        found.append(np.exp(gold[batch.weight > 0], dtype=float))
    return np.concatenate(found).clip(min=1e-30)


def mixture_weights(probabilities: np.ndarray) -> np.ndarray:
    """Those under which [teachers, symbols] is likeliest, by expectation-maximisation."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(100):
        weights = weights * (probabilities / (weights @ probabilities)).mean(axis=1)
    return weights


def _shapes(batch: Batch) -> tuple[Any, ...]:
    return batch.question.ids.shape, batch.graph.ids.shape, batch.vocabulary.shape


class Student:
    """Every epoch has the same batches, of one shape, so that their targets are made once."""

    def __init__(self, config: ConfigDict) -> None:
        self._options, self._seed = config.train, config.seed
        start = config.train.start_from
        experiment = Experiment(config, start=named_model(start) if start else None)
        self.model: Any = experiment.model
        self.params, self.frozen = experiment.initial_params()
        batches = list(experiment.batches(0, experiment.steps_per_epoch))
        ((usual, _),) = collections.Counter(map(_shapes, batches)).most_common(1)
        self.batches = jax.device_put([batch for batch in batches if _shapes(batch) == usual])
        logger.info("%d of %d batches have the shapes %s", len(self.batches), len(batches), usual)
        self.held_out = self._packed(list(map(self.model.encode, experiment.task.validation)))
        self.optimizer = optax.chain(
            optax.clip_by_global_norm(config.train.clip_norm),
            optax.scale_by_adam(b2=config.train.adam_beta2, eps=config.train.adam_epsilon),
        )
        self.update = Program(self._update, runs_long=True)

    def _packed(self, examples: Sequence[Any]) -> list[Batch]:
        """In the training batches' shape, which is compiled already."""
        (rows, question), (_, graph), (_, vocabulary) = _shapes(self.batches[0])
        shared = self.model.vocabulary.shared_tokens
        sizes = np.array([list(map(len, example)) for example in examples])
        row_of = assign_rows(sizes, [question, graph, vocabulary - len(shared)], rows)
        if row_of is not None:
            members = [list(itertools.compress(examples, row_of == row)) for row in range(rows)]
            return [pack_batch(members, Widths(question, graph, vocabulary), shared)]
        if len(examples) == 1:
            return []
        return self._packed(examples[::2]) + self._packed(examples[1::2])

    def _update(self, state: Any, frozen: Params, batch: Batch, to: Targets, rate: float) -> Any:
        def loss(params: Params) -> Array:
            every = _log_probs(self.model.network, params | frozen, batch, train=True)
            closeness = to.probabilities * jnp.take_along_axis(every, to.columns, axis=-1)
            closeness += jax.scipy.special.entr(to.probabilities)
            summed = equations.summed_loss(closeness.sum(axis=-1), batch.weight)
            return summed / self._options.batch_size

        value, gradients = jax.value_and_grad(loss)(state[0])
        updates, moments = self.optimizer.update(gradients, state[1])
        return (optax.apply_updates(state[0], optax.tree.scale(-rate, updates)), moments), value

    def targets(self, teachers: Sequence[Teacher]) -> tuple[list[Targets], np.ndarray]:
        """Each batch's, and the teachers' weights."""
        gold = np.stack([gold_probabilities(teacher, self.held_out) for teacher in teachers])
        weights = mixture_weights(gold)
        losses = -np.log([*gold, weights @ gold]).mean(axis=1)
        logger.info("Weights %s; held-out losses, then the mixture's: %s", weights, losses)
        return [
            jax.block_until_ready(mixture([log_probs(*one, batch) for one in teachers], weights))
            for batch in self.batches
        ], weights

    def learn(self, targets: Sequence[Targets], seconds: float) -> int:
        """Returns the steps taken. The rate falls to 0 by the last epoch, or else by the clock."""
        options, random = self._options, np.random.default_rng(self._seed)
        order = np.concatenate([random.permutation(len(targets)) for _ in range(options.epochs)])
        state, started = (self.params, self.optimizer.init(self.params)), time.monotonic()
        losses: list[Array] = []
        for step, at in enumerate(order, 1):
            done = max(step / (len(order) + 1), (time.monotonic() - started) / seconds)
            if done >= 1:
                break
            rate = options.learning_rate * np.interp(
                done, [0, options.warmup_fraction, 1], [0, 1, 0]
            )
            state, loss = self.update(
                state, self.frozen, self.batches[at], targets[at], float(rate)
            )
            jax.block_until_ready(losses[-1:])  # or the host's clock would run ahead of the device
            losses.append(loss)
            if step % _LOG_EVERY == 0:
                logger.info("Step %d: loss %.4f", step, np.mean(jax.device_get(losses[-100:])))
        self.params = jax.device_get(state[0])
        return len(losses)

    def save(self, folder: Path, steps: int, weights: Sequence[float]) -> None:
        provenance = self.model.provenance | {"step": steps, "teacher_weights": list(weights)}
        learnt = dataclasses.replace(self.model, params=self.params, provenance=provenance)
        learnt.save(folder, dtype="float16")


def main() -> None:
    flags = argparse.ArgumentParser(description=__doc__)
    flags.add_argument("teachers", nargs="+", type=Path, metavar="TEACHER")
    flags.add_argument("--output", type=Path, required=True, metavar="MODEL_DIR")
    flags.add_argument("--minutes", type=float, default=math.inf, help="the most to train for")
    add_config_arguments(flags)
    options, overrides = flags.parse_known_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    if options.output.exists():
        flags.error(f"{options.output} exists; name a new folder")
    try:
        student = Student(load_config(options.config, config_overrides(overrides)))
        teachers = [load_teacher(path, student.model) for path in options.teachers]
        targets, weights = student.targets(teachers)
        steps = student.learn(targets, 60 * options.minutes)
        student.save(options.output, steps, weights.round(3).tolist())
    except InputError as error:
        flags.error(str(error))


if __name__ == "__main__":
    main()
