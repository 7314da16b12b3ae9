import numpy as np

from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.models.transition.examples import EncodedExample, Widths, pack_batch
from qdmr_jax.models.transition.symbols import END, FIRST_REFERENCE, FIRST_TOKEN, NEXT_STEP


def test_sequences_lie_end_to_end_whether_or_not_some_are_empty():
    packed = pack_sequences([[[5, 6], [], [7]], [], [[8]]], 4, [[1, 2, 2**32 - 1], [], [4]])
    assert packed.ids.tolist() == [[5, 6, 7, 0], [0] * 4, [8, 0, 0, 0]]
    assert packed.owner.tolist() == [[0, 0, 2, -1], [-1] * 4, [0, -1, -1, -1]]
    assert packed.position.tolist() == [[0, 1, 0, 0], [0] * 4, [0] * 4]
    assert packed.dropout_key.tolist() == [[1, 1, 2**32 - 1, 0], [0] * 4, [4, 0, 0, 0]]


def test_a_row_of_two_graphs_has_each_ones_steps_nodes_and_weights():
    shared, own, other = (FIRST_TOKEN + token for token in (10, 20, 30))
    first = EncodedExample([1], [own, NEXT_STEP, FIRST_REFERENCE, shared, END], [20])
    second = EncodedExample([2, 3], [other, END], [20, 30])
    batch = pack_batch([[first, second]], Widths(3, 8, 6), [9, 10])
    inputs = [NEXT_STEP, *first.graph[:-1], NEXT_STEP, other, 0]
    assert batch.graph.ids.tolist() == [inputs]
    assert batch.target.tolist() == [[*first.graph, *second.graph, END]]
    assert batch.step.tolist() == [[0, 0, 1, 1, 1, 0, 0, 0]]
    assert batch.target_node.tolist() == [[5, NEXT_STEP, 2, 4, END, 7, END, END]]
    assert batch.weight.tolist() == [[0.5] * 5 + [1, 1, 0]]
    assert batch.vocabulary.tolist() == [[9, 10, 20, 20, 30, 0]]
    assert batch.vocabulary_owner.tolist() == [[-2, -2, 0, 1, 1, -1]]


def test_a_process_may_have_only_empty_rows():
    batch = pack_batch([[], []], Widths(3, 4, 2), [9], [[], []])
    np.testing.assert_array_equal(batch.weight, np.zeros((2, 4)))
    assert batch.vocabulary.tolist() == [[9, 0]] * 2
