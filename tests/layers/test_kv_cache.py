import jax.numpy as jnp
import pytest

from qdmr_jax.layers.kv_cache import Span


@pytest.mark.parametrize("limit", [5, 8, 13])
def test_a_fold_sees_each_slot_once_whatever_the_limit(limit):
    span = Span(2 ** jnp.arange(limit)[None], jnp.array([limit]))
    total = span.fold(lambda total, slots, is_seen: total + slots.sum(where=is_seen), 0)
    assert total == 2**limit - 1
