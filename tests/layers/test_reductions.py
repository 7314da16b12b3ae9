import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qdmr_jax.layers.attention import MASKED
from qdmr_jax.layers.reductions import folded, softmax

WIDTHS = [1, 7, 20, 48]  # in 1, 1, 4 and 12 parts


@pytest.mark.parametrize("width", WIDTHS)
def test_folding_keeps_a_rows_maximum_and_sum(width):
    values = np.random.default_rng(width).integers(-99, 99, (3, width))
    np.testing.assert_array_equal(folded(jnp.maximum, values).max(axis=1), values.max(axis=1))
    np.testing.assert_array_equal(folded(jnp.add, values).sum(axis=1), values.sum(axis=1))


@pytest.mark.parametrize("width", WIDTHS)
def test_the_softmax_and_its_gradient_are_jaxs(width):
    scores, cotangent = np.random.default_rng(width).normal(0, 3, (2, 4, width)).astype("float32")
    scores[0] += 500
    scores[1, ::2] = scores[2] = MASKED

    @jax.jit
    def both():
        pulled = (jax.vjp(function, scores) for function in (softmax, jax.nn.softmax))
        return [(weights, *pull_back(cotangent)) for weights, pull_back in pulled]

    np.testing.assert_allclose(*both(), atol=1e-6)
