import jax.numpy as jnp
import numpy as np
import pytest

from qdmr_jax.layers import backend
from qdmr_jax.layers.kv_cache import Span, over_short_spans


@pytest.mark.parametrize("limit", [5, 8, 13])
@pytest.mark.usefixtures("each_backend")
def test_a_fold_sees_each_slot_once_whatever_the_limit(limit):
    span = Span(2 ** jnp.arange(limit)[None], jnp.array([limit]))
    total = span.fold(lambda total, slots, is_seen: total + slots.sum(where=is_seen), 0)
    assert total == 2**limit - 1


def test_an_accelerator_cuts_spans_to_the_first_sizes_that_hold_every_row():
    def widths(*longest):
        lengths = (np.append(np.ones(99, int), length) for length in longest)
        spans = [Span(np.zeros((100, 16), int), length) for length in lengths]
        found = over_short_spans(
            lambda *cut: jnp.array([span.slots.shape[1] for span in cut]), spans, [(2, 4), (6, 8)]
        )
        return found.tolist()

    with backend.using(backend.ACCELERATOR):
        assert [widths(2, 4), widths(3, 1), widths(1, 9)] == [[2, 4], [6, 8], [16, 16]]
