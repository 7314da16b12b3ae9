import collections

import jax
import numpy as np
import pytest

from qdmr_jax.batching.epochs import Plan
from qdmr_jax.batching.named import NamedPackedBatches

LENGTHS = [60] * 3 + np.random.default_rng(0).integers(4, 13, 797).tolist()


def make_batches(lengths=LENGTHS, row_multiple=1):
    """Each example repeats its number."""
    examples = [{"words": [number] * length} for number, length in enumerate(lengths)]
    return NamedPackedBatches(examples, Plan(16, 0, row_multiple))


@pytest.mark.parametrize("devices", [1, 2])
def test_a_few_long_examples_do_not_widen_the_other_batches_and_nothing_is_lost(devices):
    epoch = [batch["words"] for batch in make_batches(row_multiple=devices).between(0, 50)]
    counts = collections.Counter(np.concatenate([rows.ids[rows.owner >= 0] for rows in epoch]))
    assert counts == dict(enumerate(LENGTHS))
    assert all(len(rows.ids) % devices == 0 for rows in epoch)
    assert len({rows.ids.shape for rows in epoch}) == 2
    assert sum(rows.ids.shape[1] < 30 for rows in epoch) == 47


def test_examples_of_like_lengths_have_one_shape():
    assert (
        len({batch["words"].ids.shape for batch in make_batches(LENGTHS[3:]).between(0, 49)}) == 1
    )


def test_processes_agree_on_each_batchs_shape():
    batches = make_batches(row_multiple=2)
    for step in range(50):
        shares = [batches.at(step, share, 2) for share in (0, 1)]
        joined = jax.tree.map(lambda *rows: np.concatenate(rows), *shares)
        np.testing.assert_equal(joined, batches.at(step))


@pytest.mark.parametrize(("is_recurrent", "shapes"), [(True, 2), (False, 1)])
def test_an_accelerator_compiles_a_second_shape_only_for_a_recurrent_network(is_recurrent, shapes):
    kind = type("Batches", (NamedPackedBatches,), {"IS_RECURRENT": is_recurrent})
    examples = [{"words": [1] * length} for length in LENGTHS]
    epoch = kind(examples, Plan(16, 0, prefers_padding=True)).between(0, 50)
    assert len({batch["words"].ids.shape for batch in epoch}) == shapes
