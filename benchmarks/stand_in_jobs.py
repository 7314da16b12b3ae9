"""Our side of the GPU check. It trains with the loop's own batches and update, but no data set."""

import dataclasses
import functools
import itertools
import logging
import time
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


def train(setup: Setup) -> dict[str, Any]:
    """Saves the model that the other jobs load."""
    from qdmr_jax.storage.checkpoints import TrainState  # Orbax is slow to import
    from qdmr_jax.training.config_loading import load_config
    from qdmr_jax.training.mesh import join_rows, make_mesh, place_weights, to_host
    from qdmr_jax.training.optimizer import make_optimizer, make_update

    size, mesh, options = setup.size, make_mesh(), load_config("break").train
    options.batch_size = size.batch_size
    options.learning_rate = options.backbone_learning_rate = size.learning_rate
    examples = [Example("", text, Graph.from_text(graph)) for text, graph in setup.rows("train")]
    model = _untrained(setup, examples)
    batches = model.batches(list(map(model.encode, examples)), Plan(size.batch_size, 0, mesh.size))
    optimizer = make_optimizer(options, size.steps, model.is_pretrained)
    params = model.random_params(0)
    state = place_weights(TrainState(params, jax.jit(optimizer.init)(params)), mesh, shard=False)
    loss = functools.partial(model.summed_loss, options=options)
    update = make_update(loss, optimizer, options, state)

    stream, losses, seconds = batches.between(0, size.steps), [], []
    for part in (itertools.islice(stream, _UNTIMED_STEPS), stream):
        started = time.perf_counter()
        for rows in part:
            state, report = update(state, {}, join_rows(rows, mesh))
        losses.append(float(report.loss))  # waits for the device
        seconds.append(time.perf_counter() - started)
    dataclasses.replace(model, params=to_host(state.params)).save(Path(str(setup.model)))
    rate = (size.steps - _UNTIMED_STEPS) * size.batch_size / seconds[1]
    return {"rate": rate, "first_call": seconds[0], "losses": losses}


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
        workload.serve(device, train, parity, on_cpu, ours.parse)
