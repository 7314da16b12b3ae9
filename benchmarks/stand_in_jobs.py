"""Our side of the GPU check. It trains with the loop's own batches and update, but no data set."""

import dataclasses
import functools
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import ours
import workload
from workload import Setup

from qdmr_jax import Parser
from qdmr_jax.backbones.bart import BartConfig
from qdmr_jax.backbones.tokenizer import learn_tokenizer
from qdmr_jax.batching.epochs import Plan
from qdmr_jax.layers import backend
from qdmr_jax.layers.matmul import operand_type
from qdmr_jax.models.transition.config import ModelConfig
from qdmr_jax.models.transition.family import TransitionModel
from qdmr_jax.tasks.qdmr.example import Example
from qdmr_jax.tasks.qdmr.graph import Graph
from qdmr_jax.tasks.qdmr.lexicon import constant_lexicon, question_words
from qdmr_jax.training.mesh import join_rows, make_mesh, place_weights, to_host

_PARITY_QUESTIONS = 32
_UNTIMED_STEPS = 10
# So that a CPU goes down the accelerator's path, and gets to its end.
_SMALL_BATCHES = {"questions": 8, "slots": 2048, "chunk": 25, "greedy_chunk": 8}


def device(setup: Setup) -> dict[str, Any]:
    if backend.is_host() and not setup.is_reduced:
        raise SystemExit('JAX finds no GPU; install "qdmr-jax[cuda]", or try --reduced on this CPU')
    return {"name": jax.devices()[0].device_kind, "dtype": operand_type(setup.precision)}


def _untrained(setup: Setup, examples: list[Example]) -> TransitionModel:
    size = setup.size
    texts = (" ".join([*sorted(question_words(row.question)), str(row.graph)]) for row in examples)
    layers, heads, hidden = size.layers, size.heads, 4 * size.width
    bart = BartConfig(size.tokens, size.width, layers, layers, heads, heads, hidden, hidden)
    return TransitionModel(
        ModelConfig(bart, dropout=0.1, dtype=operand_type(setup.precision)),
        backbone=None,
        tokenizer=learn_tokenizer(texts, size.tokens),
        lexicon=constant_lexicon(((row.question, row.graph) for row in examples), 1),
    )


class _Training:
    """A run that lasts from one job to the next."""

    def __init__(self, setup: Setup) -> None:
        from qdmr_jax.storage.checkpoints import TrainState  # Orbax is slow to import
        from qdmr_jax.training.config_loading import load_config
        from qdmr_jax.training.optimizer import make_optimizer, make_update

        size, options = setup.size, load_config("break").train
        options.batch_size = size.batch_size
        options.learning_rate = options.backbone_learning_rate = size.learning_rate
        examples = [Example("", text, Graph.from_text(to)) for text, to in setup.rows("train")]
        self.model = model = _untrained(setup, examples)
        plan = Plan(size.batch_size, 0, prefers_padding=True)
        self._batches, self._mesh = model.batches([*map(model.encode, examples)], plan), make_mesh()
        optimizer = make_optimizer(options, size.steps, model.is_pretrained)
        params = model.random_params(0)
        state = TrainState(params, jax.jit(optimizer.init)(params))
        self._state = place_weights(state, self._mesh, shard=False)
        loss = functools.partial(model.summed_loss, options=options)
        self._update = make_update(loss, optimizer, options, self._state)

    def run(self, start: int, stop: int) -> float:
        """The last step's loss, for which it waits."""
        for rows in self._batches.between(start, stop):
            self._state, report = self._update(self._state, {}, join_rows(rows, self._mesh))
        return float(report.loss)

    def so_far(self) -> TransitionModel:
        return dataclasses.replace(self.model, params=to_host(self._state.params))


_training = functools.cache(_Training)
_parser = functools.cache(Parser.load)


def compile_all(setup: Setup) -> dict[str, Any]:
    """Side by side, and before anything is timed. `fast` and `paper` are one program."""
    started, training = time.perf_counter(), _training(setup)
    model, questions = training.so_far(), setup.dev_questions(4)

    def search(precision: str, name: str) -> None:
        Parser(model, precision).parse_batch(questions, name)

    wanted = {(setup.precision, "greedy"), (setup.precision, "fast"), ("float32", "fast")}
    with ThreadPoolExecutor() as threads:
        searches = threads.map(search, *zip(*wanted, strict=True))
        loss = training.run(0, _UNTIMED_STEPS)
        list(searches)
    return {"seconds": time.perf_counter() - started, "loss": loss}


def train(setup: Setup) -> dict[str, Any]:
    size, started = setup.size, time.perf_counter()
    loss = _training(setup).run(_UNTIMED_STEPS, size.steps)
    examples = (size.steps - _UNTIMED_STEPS) * size.batch_size
    return {"rate": examples / (time.perf_counter() - started), "loss": loss}


def save(setup: Setup) -> dict[str, Any]:
    """The model that the later jobs load."""
    _training(setup).so_far().save(Path(str(setup.model)))
    _parser(setup.model, precision=setup.precision)
    return {}


def parse(setup: Setup, search: str) -> dict[str, Any]:
    parser = _parser(setup.model, precision=setup.precision)
    return ours.time_parser(parser, [setup.dev_questions()], search)[0]


def parity(setup: Setup) -> dict[str, Any]:
    """In float32. The runners-up are improbable, so their scores test more than the best's."""
    questions = [question for question, _ in setup.rows("train")[:_PARITY_QUESTIONS]]
    results = Parser.load(setup.model, precision="float32").parse_batch(questions, "paper", top_k=2)
    return {
        "graphs": list(map(str, results)),
        "log_probs": [[one.log_prob for one in (best, *best.alternatives)] for best in results],
    }


def on_cpu(setup: Setup) -> dict[str, Any]:
    with backend.using(backend.CPU):
        return parity(setup)


if __name__ == "__main__":
    logging.getLogger("qdmr_jax").setLevel(logging.ERROR)  # the rows are not English
    small = dataclasses.replace(backend.ACCELERATOR, **_SMALL_BATCHES)  # type: ignore[arg-type]
    with backend.using(small if backend.is_host() else backend.ACCELERATOR):
        workload.serve(device, compile_all, train, save, parse, parity, on_cpu)
