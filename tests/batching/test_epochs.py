import collections

import jax
import numpy as np
import pytest

from qdmr_jax.batching.epochs import Plan
from qdmr_jax.models.transition.examples import EncodedExample, TransitionBatches
from qdmr_jax.models.transition.symbols import END, FIRST_TOKEN

SHARED = [0, 1]


def make_batches(row_multiple=1, seed=0, repeats=None):
    """100 examples of many lengths. Each question repeats its example's number."""
    lengths = np.random.default_rng(0).integers(2, 30, (100, 2))
    examples = [
        EncodedExample([number] * question, [FIRST_TOKEN + 2] * graph + [END], [2])
        for number, (question, graph) in enumerate(lengths.tolist())
    ]
    return TransitionBatches(examples, SHARED, Plan(16, seed, row_multiple, repeats))


def keys_by_example(batch):
    question = batch.question
    is_first = (question.position == 0) & (question.owner >= 0)
    return sorted(zip(question.ids[is_first], question.dropout_key[is_first], strict=True))


def examples_in(batch):
    return [number for number, _ in keys_by_example(batch)]


def test_an_epoch_has_each_example_once_in_full_batches_of_one_shape():
    batches = list(make_batches().between(0, 18))
    assert {len(examples_in(batch)) for batch in batches} == {16}
    assert len({tuple(leaf.shape for leaf in jax.tree.leaves(batch)) for batch in batches}) == 1
    epochs = [
        {n for batch in batches[at : at + 6] for n in examples_in(batch)} for at in (0, 6, 12)
    ]
    assert [len(epoch) for epoch in epochs] == [96] * 3
    assert len(set.union(*epochs)) == 100  # others sit out each time


def test_a_batch_depends_on_the_seed_and_the_step_alone():
    resumed = next(iter(make_batches().between(7, 9)))
    np.testing.assert_equal(resumed, list(make_batches().between(0, 8))[7])
    assert examples_in(resumed) != examples_in(make_batches(seed=1).at(7))


@pytest.mark.parametrize("devices", [2, 4, 32])
def test_the_global_batch_is_the_same_on_any_number_of_devices(devices):
    batches = make_batches(devices)
    whole = batches.at(3)
    assert len(whole.weight) % devices == 0
    assert keys_by_example(whole) == keys_by_example(make_batches().at(3))
    shares = [batches.at(3, share, 2) for share in (0, 1)]
    np.testing.assert_equal(jax.tree.map(lambda *rows: np.concatenate(rows), *shares), whole)


def test_an_epoch_has_each_example_as_often_as_it_is_repeated():
    batches = make_batches(repeats=[3] * 20 + [0.25] * 80)
    assert batches.steps_per_epoch == 5
    seen = set()
    for start in range(0, 150, 5):
        counts = collections.Counter(
            number for batch in batches.between(start, start + 5) for number in examples_in(batch)
        )
        assert [counts[number] for number in range(20)] == [3] * 20
        assert len(counts) == 40
        seen.update(counts)
    assert len(seen) == 100  # each epoch takes another quarter
