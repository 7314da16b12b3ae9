import jax
import jax.numpy as jnp
import numpy as np
import pytest

from qdmr_jax.batching.packing import pack_sequences
from qdmr_jax.layers.dropout import Dropout
from qdmr_jax.layers.matmul import NARROWING, product

SIZES = {"r": 2, "h": 3, "q": 4, "k": 5, "d": 6, "t": 7, "i": 8, "o": 9}


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 2e-2)])
@pytest.mark.parametrize("spec", ["ti,io->to", NARROWING, "rhqd,rhkd->rhqk", "rtqk,rkd->rtqd"])
@pytest.mark.usefixtures("each_backend")
def test_the_products_gradients_are_einsums(spec, dtype, tolerance):
    random = np.random.default_rng(0)
    shapes = ([SIZES[axis] for axis in term] for term in spec.replace("->", ",").split(","))
    left, right, weights = (random.normal(size=shape).astype("float32") for shape in shapes)

    def gradients(multiply):
        loss = jax.grad(lambda a, b: (multiply(a, b) * weights).sum(), argnums=(0, 1))
        return jax.jit(loss)(left, right)

    found = gradients(lambda a, b: product(spec, a, b, dtype))
    for ours, plain in zip(found, gradients(lambda a, b: jnp.einsum(spec, a, b)), strict=True):
        assert ours.dtype == jnp.float32
        np.testing.assert_allclose(ours, plain, atol=tolerance * np.abs(plain).max())


def test_dropout_keeps_the_mean_and_its_masks_are_uncorrelated():
    tokens = pack_sequences([[[0] * 200], [[0] * 200]], 200, keys=[[0], [1]])
    dropped = np.asarray(Dropout(0.1).apply({}, jnp.ones((2, 200, 512)), tokens))
    assert (dropped == 0).mean() == pytest.approx(0.1, abs=0.003)
    assert dropped.mean() == pytest.approx(1, abs=0.003)
    for axis in range(3):
        neighbours = np.roll(dropped, 1, axis)
        assert abs(np.corrcoef(dropped.ravel(), neighbours.ravel())[0, 1]) < 0.01
