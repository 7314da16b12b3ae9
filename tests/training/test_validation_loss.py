import dataclasses

import numpy as np
import pytest

from qdmr_jax.batching.epochs import PaddedBatches
from qdmr_jax.errors import InputError
from qdmr_jax.models.loading import load_model
from qdmr_jax.tasks.qdmr.task import QdmrTask
from qdmr_jax.training.config_loading import load_config
from qdmr_jax.training.metrics_log import read_metrics
from qdmr_jax.training.validation_loss import ValidationLoss, even_batch_size


@dataclasses.dataclass(frozen=True)
class Sizes:
    dropout: float = 0.5
    dtype: str = "float32"


@dataclasses.dataclass(frozen=True)
class Weighing:
    """An example is a number, and its loss is that number times a trained and a frozen weight."""

    config: Sizes = dataclasses.field(default_factory=Sizes)
    params: dict = dataclasses.field(default_factory=dict)
    batches = PaddedBatches

    def encode(self, example):
        if example < 0:
            raise InputError("too long")
        return {"number": [example]}

    def all_params(self):
        return {**self.params, "frozen": np.float32(5)}.items()

    def summed_loss(self, params, batch, options):
        loss = batch["number"].ids.sum() * params["trained"] * params["frozen"]
        return loss + self.config.dropout


@pytest.mark.parametrize(
    ("limit", "expected"),
    [(99, {"validation_loss": 75}), (4, {"validation_loss": 20}), (1, {}), (0, {})],
)
def test_it_is_the_mean_over_the_rows_that_can_be_encoded(limit, expected):
    config = load_config("tiny", {"eval.loss_examples": str(limit)})
    loss = ValidationLoss(Weighing(), [-1, *range(1, 15)], config, row_multiple=1)
    assert loss({"trained": np.float32(2)}) == expected


def test_batches_leave_out_few_rows():
    assert [even_batch_size(rows, 32) for rows in (1, 15, 40, 1024)] == [1, 15, 20, 32]
    assert max(rows % even_batch_size(rows, 32) / rows for rows in range(1, 1025)) == 1 / 33


def test_the_logged_loss_is_eq_7_of_the_parsers_scores(tiny_workdir, tiny_parser):
    rows = QdmrTask(load_config("tiny")).validation
    scored = [tiny_parser.score(row.question, str(row.graph)) for row in rows]
    expected = np.mean([-result.log_prob / len(result.steps) for result in scored])
    assert read_metrics(tiny_workdir)[-1]["validation_loss"] == pytest.approx(expected, rel=1e-3)
    assert load_model(tiny_workdir).provenance["code"]["source_hash"]
