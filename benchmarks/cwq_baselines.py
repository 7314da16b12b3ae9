"""Checks on HSP's baselines, each at its `small` size.

python benchmarks/cwq_baselines.py fit CWQ_DIR [SPEC...]    # how well each learns 200 rows
python benchmarks/cwq_baselines.py epoch CWQ_DIR [SPEC...]  # an epoch's CPU seconds
python benchmarks/cwq_baselines.py ceiling FILE...          # the pointer network's best scores
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from qdmr_jax import Parser
from qdmr_jax.cli.main import main
from qdmr_jax.io.tables import read_rows
from qdmr_jax.models.pointer_network.splits import nearest_split
from qdmr_jax.storage.checkpoints import TrainState
from qdmr_jax.tasks.cwq import scores
from qdmr_jax.tasks.cwq.dataset import load_cwq
from qdmr_jax.tasks.cwq.representations import DR, gold_representations, words
from qdmr_jax.tasks.subsets import take_fraction
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.experiment import Experiment
from qdmr_jax.training.optimizer import make_optimizer, make_update

# With the epochs that each gets to learn its rows by heart.
SPECS = {
    "cwq_seq2seq:small": 90,
    "cwq_seq2tree:small": 60,
    "cwq_pointer_generator:small": 40,
    "cwq_pointer_generator:small+decomposer": 40,
    "cwq_coarse2fine:small": 45,
    "cwq_pointer_network:small": 60,
}
ROWS, TIMED_STEPS = 200, 20
BY_HEART = {"model.dropout": 0, "model.min_word_count": 1}


def _figures(counts: Sequence[Sequence[float]], names: Sequence[str]) -> str:
    found = scores.figures(np.sum(counts, axis=0), names)
    return ", ".join(f"{name} {100 * score:.1f}" for name, score in found.items())


def _ceiling(pairs: Sequence[tuple[str, str]]) -> str:
    counts = []
    for question, gold in pairs:
        best = nearest_split(words(question), gold.split()).decomposition(words(question))
        counts.append(scores.row_counts("", "", " ".join(best), gold))
    return _figures(counts, scores.DR_METRICS)


def ceiling(*files: str) -> None:
    for file in files:
        rows = read_rows(file, ["sparql"])
        pairs = [(row.question_text or "", gold_representations(row)[DR]) for row in rows]
        pairs = [(question, gold) for question, gold in pairs if gold]
        print(f"{Path(file).name}, {len(pairs)} rows:", _ceiling(pairs) if pairs else "no DR")


def fit(folder: str, *specs: str) -> None:
    training = list(load_cwq(folder).train)
    rows = take_fraction(training, fraction := ROWS / len(training))
    values = {**BY_HEART, "data.dir": folder, "data.fraction": fraction, "eval.max_examples": 0}
    flags = [f"--config.{key}={value}" for key, value in values.items()]
    print(
        "the pointer network's ceiling:", _ceiling([(at.question, at.dr) for at in rows if at.dr])
    )
    for spec in specs or SPECS:
        with tempfile.TemporaryDirectory() as workdir:
            own = [f"--config={spec}", f"--config.train.epochs={SPECS[spec]}"]
            assert main(["train", *own, f"--workdir={workdir}", *flags]) == 0
            results = Parser.load(workdir).parse_batch([row.question for row in rows], "greedy")
        counts = [
            scores.row_counts(
                getattr(one, "sparql", "") or "", row.lf, one.decomposition or "", row.dr
            )
            for one, row in zip(results, rows, strict=True)
        ]
        names = scores.DR_METRICS if results[0].decomposition else scores.QUERY_METRICS
        print(f"{spec}: {_figures(counts, names)}", flush=True)


def epoch(folder: str, *specs: str) -> None:
    """From the steps after the first, which compiles. Validation is left out."""
    for spec in specs or SPECS:
        config = load_config(spec, {"data.dir": folder})
        experiment = Experiment(config)
        optimizer = make_optimizer(config.train, TIMED_STEPS, experiment.is_pretrained)
        params, frozen = experiment.initial_params()
        state = TrainState(params, jax.jit(optimizer.init)(params))
        state = jax.device_put(state, jax.devices()[0])
        update = make_update(experiment.summed_loss, optimizer, config.train, state)
        state, _ = jax.block_until_ready(update(state, frozen, *experiment.batches(0, 1)))
        start = time.process_time()
        for batch in experiment.batches(1, 1 + TIMED_STEPS):
            state, _ = jax.block_until_ready(update(state, frozen, batch))
        seconds = (time.process_time() - start) / TIMED_STEPS * experiment.steps_per_epoch
        print(f"{spec}: {seconds:.1f} s for {experiment.steps_per_epoch} steps", flush=True)


if __name__ == "__main__":
    job, *arguments = sys.argv[1:] or [""]
    if job not in ("fit", "epoch", "ceiling"):
        sys.exit(__doc__)
    globals()[job](*arguments)
