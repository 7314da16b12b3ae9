"""Our side of the speed benchmark. Training and parsing go through the commands users run."""

import json
import statistics
import tempfile
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import workload
from workload import Setup, seconds

from qdmr_jax import Decomposition, Parser
from qdmr_jax.cli.allocator import keep_freed_memory
from qdmr_jax.cli.main import main
from qdmr_jax.layers import backend
from qdmr_jax.layers.matmul import operand_type, product
from qdmr_jax.metrics import logical_form_em
from qdmr_jax.models.transition.decoding import TransitionDecoder

_HEADS = 2 * 768**2 / 1e9  # GFLOP for a token in one square matrix of the decider's own
_QUESTION = workload.QUESTION_TOKENS * (workload.QUESTION_TOKEN + 3 * _HEADS)
_GRAPH_TOKEN = workload.OUTPUT_TOKEN + 5 * _HEADS
_TRAINING_GRAPH_TOKENS = 22.6


def product_rate(_: Setup) -> dict[str, float]:
    dtype = operand_type("auto")
    inputs, kernels = jnp.ones((1024, 768), dtype), [jnp.ones((768, 3072), dtype)] * 8
    multiply = jax.jit(lambda x, kernels: [product("ti,io->to", x, w, dtype) for w in kernels])
    best = min(seconds(lambda: jax.block_until_ready(multiply(inputs, kernels))) for _ in range(20))
    return {
        "gflops": len(kernels) * 2 * 1024 * 768 * 3072 / best / 1e9,
        "has_bfloat16": dtype == "bfloat16",
    }


def _train(setup: Setup, variant: str, workdir: str, **options: object) -> None:
    flags: dict[str, object] = {"data.dir": setup.data, "model.backbone": setup.backbone}
    flags["eval.max_examples"] = 0
    flags |= {f"train.{key}": value for key, value in options.items()}
    overrides = [f"--config.{key}={value}" for key, value in flags.items()]
    if main(["train", f"--config=break:{variant}", f"--workdir={workdir}", *overrides]):
        raise SystemExit(1)


def train(setup: Setup, variant: str = "") -> dict[str, float]:
    keep_freed_memory()  # as the command does, before JAX starts its threads
    # An accelerator must run ahead of the host to be timed fairly.
    interval = 1 if backend.is_host() else 20
    with tempfile.TemporaryDirectory(dir=setup.scratch) as workdir:
        steps = (workload.TRAINING_STEPS + 1) * interval
        _train(setup, variant, workdir, max_steps=steps, log_every=interval, checkpoint_every=steps)
        first, *rest = map(json.loads, Path(workdir, "metrics.jsonl").read_text().splitlines())
    passes = 2 if variant == "lora" else 3  # frozen weights need no gradient
    return {
        "rate": statistics.harmonic_mean(line["examples_per_second"] for line in rest),
        "first_call": first["elapsed_seconds"],
        "gflop": passes * (_QUESTION + _TRAINING_GRAPH_TOKENS * _GRAPH_TOKEN),
    }


def time_parser(
    parser: Parser, batches: list[list[str]], search: str
) -> tuple[dict[str, float], list[Decomposition]]:
    def scored() -> int:
        assert isinstance(parser.decoder, TransitionDecoder)
        return sum(searcher.hypotheses_scored for searcher in parser.decoder.pool.copies)

    first_call = seconds(lambda: parser.parse_batch(batches[0][:4], search))
    if len(batches) > 1:  # a short question and a long one have an encoder each
        parser.parse_batch(max(batches, key=lambda batch: len(batch[0])), search)
        parser.parse_batch(min(batches, key=lambda batch: len(batch[0])), search)
    before, started = scored(), time.perf_counter()
    parsed = [result for batch in batches for result in parser.parse_batch(batch, search)]
    taken = time.perf_counter() - started
    hypotheses = (scored() - before) / len(parsed)
    work = {"hypotheses": hypotheses, "gflop": _QUESTION + hypotheses * _GRAPH_TOKEN}
    return {"rate": len(parsed) / taken, "first_call": first_call, **work}, parsed


def _load(setup: Setup, size: str, level: str) -> Parser:
    if setup.model and (size, level) == ("base", "low"):
        return Parser.load(setup.model, precision=setup.precision)
    return Parser.load(size=size, level=level, precision=setup.precision)


def parse(setup: Setup, search: str, size: str = "base", level: str = "low") -> dict[str, float]:
    rows = workload.spread(setup.rows("dev", level), setup.questions)
    figures, parsed = time_parser(_load(setup, size, level), [[row[0] for row in rows]], search)
    pairs = zip(parsed, rows, strict=True)
    verdicts = [logical_form_em(str(found), gold, question) for found, (question, gold) in pairs]
    return figures | {"logical_form_em": statistics.mean(verdicts)}


def parse_singly(setup: Setup, search: str, size: str = "base") -> dict[str, float]:
    questions = setup.dev_questions(workload.SINGLE_QUESTIONS)
    return time_parser(_load(setup, size, "low"), [[one] for one in questions], search)[0]


if __name__ == "__main__":
    workload.serve(product_rate, train, parse, parse_singly)
