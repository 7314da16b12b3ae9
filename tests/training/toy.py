"""A task that is not a parser, and compiles at once: the loop's own behaviour is tested on it."""

import importlib
import json
import signal
from types import SimpleNamespace

import jax
import numpy as np

from qdmr_jax.storage import checkpoints
from qdmr_jax.storage.progress import saved_steps
from qdmr_jax.training import experiment
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.loop import train
from qdmr_jax.training.mesh import make_mesh
from qdmr_jax.training.metrics_log import read_metrics

_DEFAULTS = {
    "train.max_steps": 12,
    "train.log_every": 1,
    "train.checkpoint_every": 4,
    "eval.every": 4,
}


class ToyTask:
    """Linear regression. `scores` scripts the validations; `tamper(step, batch)` edits a batch."""

    steps_per_epoch = 4
    selection_metric = "logical_form_em"
    task = SimpleNamespace(report_split=SimpleNamespace(rows=()))  # nothing to decode at the end
    data_fingerprint = "toy"

    def __init__(self, scores=(), tamper=None, fingerprint="toy", lexicon="abc"):
        self._scores, self._tamper = iter(scores), tamper
        self._description = {"lexicon": lexicon, "provenance": {"data_fingerprint": fingerprint}}

    def is_pretrained(self, path):
        return False

    def describe(self, workdir):
        (workdir / "model.json").write_text(json.dumps(self._description))

    def initial_params(self):
        return {"kernel": np.random.default_rng(0).normal(0, 1 / 8, (64, 64)).astype("float32")}, {}

    def batches(self, start, stop):
        for step in range(start + 1, stop + 1):
            batch = np.random.default_rng(step).normal(size=(8, 64)).astype("float32")
            if self._tamper:
                self._tamper(step, batch)
            yield np.split(batch, jax.process_count())[jax.process_index()]

    def summed_loss(self, params, batch):
        return ((batch @ params["kernel"] - batch) ** 2).mean(axis=1).sum()

    def validate(self, trained):
        score = next(self._scores, None)
        if score is None:
            return {}
        scores = {"exact_match": 1 - score, "logical_form_em": score}
        return scores | {"by_steps": {"2": scores | {"rows": 1}}}


def put_behind_the_commands(patch, **task):
    """`qdmr-jax train` then trains the toy, whatever its config names."""
    importlib.import_module("qdmr_jax.training.finetuning")  # it subclasses what is replaced
    toy = ToyTask(**task)
    patch.setattr(experiment, "Experiment", lambda *_, **__: toy)


def signal_at(when, *numbers):
    def tamper(step, _):
        for number in numbers if step == when else ():
            signal.raise_signal(number)

    return tamper


def train_toy(workdir, settings=None, **task):
    overrides = {key: str(value) for key, value in (_DEFAULTS | (settings or {})).items()}
    return train(ToyTask(**task), load_config("tiny", overrides), make_mesh(), workdir)


def losses(workdir):
    return [(line["step"], line["loss"]) for line in read_metrics(workdir)]


def final_bits(workdir, step=None):
    """The weights and Adam's state in a checkpoint, by default the newest."""
    step = step or saved_steps(workdir)[-1]
    trees = [checkpoints._read_item(workdir, step, name) for name in ("params", "optimizer")]
    return step, [leaf.tobytes() for leaf in jax.tree.leaves(trees)]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
